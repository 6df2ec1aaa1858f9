#include "export/xml/entry.h"

#include "common/profile/seconds.h"

Count count_read(Tag *tag)
{
    Count count = {.samples = tag_number(tag, "samples", INT64_MAX)};
    count.weight = tag_number(tag, "weight", INT64_MAX);
    return count;
}

/* Reads `13` or `13*29`. */
static bool parse_second(Slice word, uint64_t *second, uint64_t *samples)
{
    *samples = 1;
    return slice_to_number(slice_take_until(&word, '*'), second) &&
           (!word.data || slice_to_number(word, samples));
}

/* Takes the next weight off a list, if there is a list. Returns whether it is within `most`. */
static bool take_weight(Slice *list, uint64_t most, uint64_t *weight)
{
    return !list->data || (slice_to_number(slice_take_word(list), weight) && *weight <= most);
}

/* A second past the end, which a step of the clock can leave, counts as the last. */
static int read_seconds(Reader *reader, Tag *tag, uint32_t entry, Count count)
{
    Profile *profile = reader->profile;
    uint64_t last = seconds_last(profile, profile->start_ns, profile->end_ns);
    Count done = {0};
    Slice weights = tag_optional(tag, "atWeights");
    Slice missed = count.missed > 0 ? tag_optional(tag, "atMissedWeights") : (Slice){0};
    Slice list = tag_optional(tag, "at");
    for (Slice word; (word = slice_take_word(&list)).size > 0;) {
        uint64_t second;
        uint64_t samples;
        if (!parse_second(word, &second, &samples) || samples > UINT32_MAX)
            return ERROR(tag->error, -EBADMSG, "\"at\" holds %.*s, which is not like 12 or 13*29",
                         SLICE_SHOWN(word));
        if (samples > count.samples - done.samples)
            return ERROR(tag->error, -EBADMSG, "\"at\" holds more samples than its %s", tag->name);
        TimeBucket bucket = {entry, (uint32_t)MIN(second, last),
                             count_slice(count, done.samples, done.samples + samples)};
        bool fits = take_weight(&weights, count.weight - done.weight, &bucket.count.weight);
        if (!fits || !take_weight(&missed, count.missed - done.missed, &bucket.count.missed))
            return ERROR(tag->error, -EBADMSG,
                         "\"%s\" must have a number for each second of \"at\", and "
                         "hold no more weight than its %s",
                         fits ? "atMissedWeights" : "atWeights", tag->name);
        count_add(&done, bucket.count);
        TRY(VEC_PUSH(&profile->buckets, bucket));
    }
    return 0;
}

int entry_read(Reader *reader, Tag *tag, const EntryKey *key)
{
    Count count = count_read(tag);
    if (reader->profile->sources.items[reader->source].step_seconds > 0)
        count.missed = tag_number_or(tag, "missedWeight", INT64_MAX, 0);
    TRY(tag->status);
    if (count.samples == 0 && count.weight > 0)
        return ERROR(tag->error, -EBADMSG, "a %s has a weight but no samples", tag->name);
    if (count.samples == 0)
        return 0;
    count_add(&reader->total, count);
    if (reader->total.samples > INT64_MAX || reader->total.weight > INT64_MAX ||
        reader->total.missed > INT64_MAX)
        return ERROR(tag->error, -EFBIG, "its counts add up to more than the limit of 2^63");

    uint32_t entry = TRY(profile_add_entry(reader->profile, key, count));
    return read_seconds(reader, tag, entry, count);
}

void count_write(XmlTextWriter *out, Count count)
{
    xml_run_number(out, NEXT("samples"), count.samples);
    xml_run_number(out, NEXT("weight"), count.weight);
}

/* Whether a reader gets each bucket's weight, but for rounding, as an even share of the entry's. */
static bool has_even_weights(const Layout *layout, uint32_t first, uint32_t end, Count whole)
{
    for (uint32_t i = first; i < end; i++) {
        Count count = layout->buckets.items[i].count;
        uint64_t even = share_of(whole.weight, count.samples, whole.samples);
        if (MAX(even, count.weight) - MIN(even, count.weight) > 1)
            return false;
    }
    return true;
}

/* The entry's first bucket in the layout, followed by its end. */
static const uint32_t *bucket_range(const Writer *writer, const ProfileEntry *entry)
{
    return &writer->layout.first_buckets.items[entry - writer->profile->entries.items];
}

static void write_seconds(Writer *writer, const ProfileEntry *entry)
{
    const Layout *layout = &writer->layout;
    const uint32_t *first = bucket_range(writer, entry);
    if (first[1] - first[0] > XML_SECONDS_MAX)
        return;
    for (uint32_t i = first[0]; i < first[1]; i++) {
        const TimeBucket *bucket = &layout->buckets.items[i];
        xml_run_number(writer->out, i == first[0] ? NEXT("at") : " ", bucket->second);
        if (bucket->count.samples > 1)
            xml_run_number(writer->out, "*", bucket->count.samples);
    }

    if (writer->profile->seconds_from_start || first[1] - first[0] > XML_SECONDS_WITH_WEIGHTS_MAX ||
        has_even_weights(layout, first[0], first[1], entry->count))
        return;
    for (uint32_t i = first[0]; i < first[1]; i++)
        xml_run_number(writer->out, i == first[0] ? NEXT("atWeights") : " ",
                       layout->buckets.items[i].count.weight);
}

/* Outside a step, a reader works these out from the Losses. */
static void write_missed(Writer *writer, const ProfileEntry *entry)
{
    if (entry->count.missed == 0 || !entry_is_of_step(writer->profile, entry))
        return;
    xml_run_number(writer->out, NEXT("missedWeight"), entry->count.missed);

    const uint32_t *first = bucket_range(writer, entry);
    if (first[1] - first[0] > XML_SECONDS_WITH_WEIGHTS_MAX)
        return;
    for (uint32_t i = first[0]; i < first[1]; i++)
        xml_run_number(writer->out, i == first[0] ? NEXT("atMissedWeights") : " ",
                       writer->layout.buckets.items[i].count.missed);
}

void entry_write(Writer *writer, const ProfileEntry *entry)
{
    count_write(writer->out, entry->count);
    write_seconds(writer, entry);
    write_missed(writer, entry);
}
