/* Count, as a fact under a Stack and as a sum anywhere else. */
#include "common/base/clock.h"
#include "export/xml/building/actions.h"

static StatedCount read_count(Builder *builder, Fields *fields)
{
    StatedCount stated = {.key.account = builder->open[builder->depth].account};
    stated.key.event = resolve_number(&builder->events, fields, "event");
    stated.key.cpu = (int32_t)fields_number_or(fields, "cpu", INT32_MAX, (uint64_t)CPU_ANY);
    stated.count.samples = fields_number(fields, "samples", INT64_MAX);
    stated.count.weight = fields_number(fields, "weight", INT64_MAX);
    stated.line = fields->tag->line;
    return stated;
}

int builder_start_sum(Builder *builder, Fields *fields)
{
    StatedCount stated = read_count(builder, fields);
    TRY(fields->status);
    if (stated.key.account.level == LEVEL_TICK)
        return VEC_PUSH(&builder->tick_counts, stated);
    return audit_state(&builder->audit, &stated.key, stated.count, stated.line);
}

/* Reads `13` or `13*29`. */
static bool parse_instant(Slice word, uint64_t *second, uint64_t *samples)
{
    size_t size = 0;
    while (size < word.size && word.data[size] != '*')
        size++;
    *samples = 1;
    return slice_to_number((Slice){word.data, size}, second) &&
           (size == word.size ||
            slice_to_number((Slice){word.data + size + 1, word.size - size - 1}, samples));
}

/* A second past the end, which a step of the clock can leave, counts as the last. */
static int read_buckets(Builder *builder, Fields *fields, uint32_t entry, uint64_t samples_left)
{
    Profile *profile = builder->profile;
    uint64_t last = (MAX(profile->end_ns - profile->start_ns, 1) - 1) / NS_PER_S;
    last = MIN(last, (uint64_t)UINT32_MAX);
    Slice list = fields_optional(fields, "at");
    for (Slice word; (word = slice_take_word(&list)).size > 0;) {
        uint64_t second;
        uint64_t samples;
        if (!parse_instant(word, &second, &samples) || samples > UINT32_MAX)
            return ERROR(fields->error, -EBADMSG,
                         "\"at\" holds %.*s, which is not like 12 or 13*29", SLICE_SHOWN(word));
        if (samples > samples_left)
            return ERROR(fields->error, -EBADMSG, "\"at\" holds more samples than its Count");
        samples_left -= samples;
        TimeBucket bucket = {entry, (uint32_t)MIN(second, last), (uint32_t)samples};
        TRY(VEC_PUSH(&profile->buckets, bucket));
    }
    return 0;
}

int builder_start_stack_count(Builder *builder, Fields *fields)
{
    StatedCount stated = read_count(builder, fields);
    TRY(fields->status);
    if (stated.count.samples == 0 && stated.count.weight > 0)
        return ERROR(fields->error, -EBADMSG, "a Count has a weight but no samples");
    if (stated.count.samples == 0)
        return 0;
    count_add(&builder->total, stated.count);
    if (builder->total.samples > INT64_MAX || builder->total.weight > INT64_MAX)
        return ERROR(fields->error, -EFBIG, "its counts add up to more than the limit of 2^63");

    EntryKey key = {builder->thread, builder->stack, stated.key.event, stated.key.cpu};
    uint32_t entry = TRY(profile_add_entry(builder->profile, &key, stated.count));
    return read_buckets(builder, fields, entry, stated.count.samples);
}
