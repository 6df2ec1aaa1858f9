#include "export/xml/waiting.h"

#include "export/xml/entry.h"
#include "export/xml/loss.h"

int waiting_read_source(Reader *reader, Tag *tag)
{
    if (!tag_optional(tag, "waitingFrequency").data)
        return 0;
    uint64_t frequency_hz = tag_number(tag, "waitingFrequency", UINT64_MAX);
    reader->waiting_frequency_hz = reader->waiting_frequency_hz ?: frequency_hz;
    CpuCount count = {.source = reader->source};
    count.lost = tag_number_or(tag, "waitingLost", INT64_MAX, 0);
    count.throttled = tag_number_or(tag, "waitingThrottled", INT64_MAX, 0);
    TRY(tag->status);
    return VEC_PUSH(&reader->waiting_counts, count);
}

int waiting_start_loss(Reader *reader, Tag *tag)
{
    Loss loss = {.key.source = reader->source};
    TRY(loss_read(reader->profile, tag, &loss));
    return VEC_PUSH(&reader->waiting_losses, loss);
}

static int add_event(Reader *reader)
{
    ProfileEvent event = {.frequency_hz = reader->waiting_frequency_hz, .kind = SAMPLE_WAITING};
    event.name = TRY(profile_add_text(reader->profile, EVENT_WAITING));
    event.unit = TRY(profile_add_text(reader->profile, UNIT_NANOSECONDS));
    return profile_add_event(reader->profile, &event);
}

int waiting_finish_header(Reader *reader)
{
    VEC_FOREACH (count, &reader->waiting_counts) {
        count->event = TRY(add_event(reader));
        TRY(profile_add_cpu(reader->profile, count));
    }
    VEC_FOREACH (loss, &reader->waiting_losses) {
        loss->key.event = TRY(add_event(reader));
        TRY(profile_add_loss(reader->profile, loss));
    }
    return 0;
}

/* A later minor version may know more kinds. */
static WaitKind read_kind(const Reader *reader, Tag *tag)
{
    Slice name = tag_word(tag, "kind");
    for (WaitKind kind = WAIT_NONE + 1; kind < WAIT_KINDS; kind++)
        if (slice_is(name, wait_kind_name(kind)))
            return kind;
    if (!reader->newer_than_schema)
        tag_reject(tag, "kind", "a kind of wait, such as lock");
    return WAIT_OTHER;
}

static int read_stack(Reader *reader, Tag *tag)
{
    Slice ids = tag_required(tag, "frames");
    bool truncated = tag_boolean_or(tag, "truncated", false);
    TRY(tag->status);

    U32Vec *frames = &reader->frames;
    frames->count = 0;
    TRY(ids_find_all(&reader->call_sites, ids, frames, tag->error));
    if (frames->count == 0)
        return ERROR(tag->error, -EBADMSG, "a Wait has no frames");
    return profile_add_stack(reader->profile, frames->items, frames->count, truncated);
}

int waiting_start_wait(Reader *reader, Tag *tag)
{
    EntryKey key = {.thread = reader->thread, .cpu = CPU_ANY, .cgroup = reader->cgroup};
    key.wait = read_kind(reader, tag);
    key.on = optional_text(reader, tag, "on");
    key.stack = TRY(read_stack(reader, tag));
    key.event = TRY(add_event(reader));
    TRY(entry_read(reader, tag, &key));
    CpuCount count = {key.event, reader->source, .samples = count_read(tag).samples};
    TRY(profile_add_cpu(reader->profile, &count));
    return 0;
}

void waiting_write_source(Writer *writer, uint32_t source)
{
    VEC_FOREACH (count, &writer->profile->cpus) {
        const ProfileEvent *event = &writer->profile->events.items[count->event];
        if (count->source != source || event->kind != SAMPLE_WAITING)
            continue;
        xml_number(writer->out, "waitingFrequency", event->frequency_hz);
        xml_optional_number(writer->out, "waitingLost", count->lost);
        xml_optional_number(writer->out, "waitingThrottled", count->throttled);
        return;
    }
}

void waiting_write_losses(Writer *writer, uint32_t source)
{
    VEC_FOREACH (loss, &writer->profile->losses) {
        if (loss->key.source != source ||
            writer->profile->events.items[loss->key.event].kind != SAMPLE_WAITING)
            continue;
        xml_start_on_new_line(writer->out, "WaitLoss");
        loss_write(writer->out, loss);
        xml_end(writer->out);
    }
}

static void write_wait(Writer *writer, const ProfileEntry *entry)
{
    const Stack *stack = &writer->profile->stacks.items[entry->key.stack];
    const uint32_t *frames = profile_frames(writer->profile, stack);
    xml_start_on_new_line(writer->out, "Wait");
    xml_word(writer->out, "kind", wait_kind_name(entry->key.wait ?: WAIT_OTHER));
    write_optional_text(writer, "on", entry->key.on);
    if (stack->truncated)
        xml_word(writer->out, "truncated", "true");
    xml_run_attribute(writer->out, "frames");
    for (uint32_t i = 0; i < stack->depth; i++)
        xml_run_number(writer->out, i == 0 ? "c" : " c",
                       writer->layout.location_numbers.items[frames[i]].call_site);
    entry_write(writer, entry);
    xml_end(writer->out);
}

void waiting_write_list(Writer *writer, Rows rows)
{
    if (rows.count == 0)
        return;
    xml_start_on_new_line(writer->out, "WaitList");
    VEC_FOREACH (row, &rows)
        write_wait(writer, row->entry);
    xml_end(writer->out);
}
