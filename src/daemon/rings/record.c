#include "daemon/rings/record.h"

#include <sys/mman.h>

#include "common/base/cursor.h"

static Cursor body_of(const struct perf_event_header *record)
{
    return cursor_of(record + 1, record->size - sizeof(*record));
}

static const uint64_t *take_words(Cursor *in, uint64_t count)
{
    return cursor_take(in, MIN(count, UINT32_MAX) * sizeof(uint64_t));
}

static void decode_user_state(Cursor *in, const RecordLayout *layout, Sample *sample)
{
    uint64_t abi = cursor_u64(in);
    sample->is_64_bit = abi == PERF_SAMPLE_REGS_ABI_64;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        sample->registers = take_words(in, layout->register_count);

    /* The room is as large as was asked for. How much of it the kernel could fill follows it. */
    uint64_t room_bytes = cursor_u64(in);
    if (room_bytes % sizeof(uint64_t) != 0)
        cursor_fail(in);
    if (room_bytes > 0) {
        sample->stack = cursor_take(in, room_bytes);
        uint64_t filled_bytes = cursor_u64(in);
        sample->stack_bytes = MIN(filled_bytes, room_bytes);
    }
}

static bool is_full(const uint64_t *chain, size_t length, uint32_t max_stack)
{
    if (length < max_stack)
        return false;
    size_t addresses = 0;
    for (size_t i = 0; i < length; i++)
        addresses += chain[i] < (uint64_t)PERF_CONTEXT_MAX;
    return addresses >= max_stack;
}

int record_decode_sample(const struct perf_event_header *record, const RecordLayout *layout,
                         Sample *out)
{
    Cursor in = body_of(record);
    *out = (Sample){.mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK, .period = layout->period};
    out->address = cursor_u64(&in);
    out->pid = (pid_t)cursor_u32(&in);
    out->tid = (pid_t)cursor_u32(&in);
    out->time_ns = cursor_u64(&in);
    if (layout->sample_type & PERF_SAMPLE_PERIOD)
        out->period = cursor_u64(&in);
    if (layout->sample_type & PERF_SAMPLE_CALLCHAIN) {
        out->chain_length = cursor_u64(&in);
        out->chain = take_words(&in, out->chain_length);
        out->chain_is_full =
            out->chain && is_full(out->chain, out->chain_length, layout->max_stack);
    }
    if (layout->sample_type & PERF_SAMPLE_STACK_USER)
        decode_user_state(&in, layout, out);
    if (layout->sample_type & PERF_SAMPLE_CGROUP)
        out->cgroup_id = cursor_u64(&in);
    return cursor_status(&in);
}

static const char *take_name(Cursor *in)
{
    return cursor_take(in, strnlen((const char *)in->next, in->left) + 1);
}

static void decode_task(Cursor *in, SidebandRecord *sideband)
{
    sideband->pid = (pid_t)cursor_u32(in);
    sideband->parent_pid = (pid_t)cursor_u32(in);
    sideband->tid = (pid_t)cursor_u32(in);
    sideband->parent_tid = (pid_t)cursor_u32(in);
}

static void decode_comm(Cursor *in, SidebandRecord *sideband)
{
    sideband->pid = (pid_t)cursor_u32(in);
    sideband->tid = (pid_t)cursor_u32(in);
    sideband->name = take_name(in);
}

static void decode_mmap(Cursor *in, SidebandRecord *sideband)
{
    sideband->pid = (pid_t)cursor_u32(in);
    sideband->tid = (pid_t)cursor_u32(in);
    sideband->start = cursor_u64(in);
    sideband->end = sideband->start + cursor_u64(in);
    sideband->file_offset = cursor_u64(in);
    sideband->file.major = cursor_u32(in);
    sideband->file.minor = cursor_u32(in);
    sideband->file.inode = cursor_u64(in);
    sideband->file.generation = cursor_u64(in);
    cursor_u32(in); /* the protection */
    sideband->is_shared = cursor_u32(in) & MAP_SHARED;
    sideband->name = take_name(in);
    if (sideband->end <= sideband->start)
        cursor_fail(in);
}

static void decode_ksymbol(Cursor *in, SidebandRecord *sideband)
{
    sideband->start = cursor_u64(in);
    sideband->end = sideband->start + cursor_u32(in);
    uint32_t flags = cursor_u32(in) >> 16; /* after the type */
    const char *name = take_name(in);
    sideband->name = flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? NULL : name;
    if (sideband->end <= sideband->start)
        cursor_fail(in);
}

static SidebandKind decode_body(const struct perf_event_header *record, Cursor *in,
                                SidebandRecord *sideband)
{
    switch (record->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(in, sideband);
        return record->type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
    case PERF_RECORD_COMM:
        decode_comm(in, sideband);
        return record->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDEBAND_EXEC : SIDEBAND_COMM;
    case PERF_RECORD_MMAP2:
        decode_mmap(in, sideband);
        /*
         * While another profiler asks for build IDs, some kernels leave that flag set in our
         * records too, though they hold the inode as we asked. So the flag is not looked at.
         */
        return SIDEBAND_MMAP;
    case PERF_RECORD_CGROUP:
        sideband->number = cursor_u64(in);
        sideband->name = take_name(in);
        return SIDEBAND_CGROUP;
    case PERF_RECORD_KSYMBOL:
        decode_ksymbol(in, sideband);
        return SIDEBAND_KSYMBOL;
    case PERF_RECORD_LOST:
        cursor_u64(in); /* the event's id */
        sideband->number = cursor_u64(in);
        return SIDEBAND_LOST;
    case PERF_RECORD_LOST_SAMPLES:
        sideband->number = cursor_u64(in);
        return SIDEBAND_LOST;
    case PERF_RECORD_THROTTLE:
        return SIDEBAND_THROTTLE;
    case PERF_RECORD_UNTHROTTLE:
        return SIDEBAND_UNTHROTTLE;
    default:
        return SIDEBAND_NONE;
    }
}

int record_decode_sideband(const struct perf_event_header *record, SidebandRecord *out)
{
    Cursor in = body_of(record);
    *out = (SidebandRecord){0};
    memcpy(&out->time_ns, (const char *)record + record_time_offset(record), sizeof(out->time_ns));
    out->kind = decode_body(record, &in, out);
    return cursor_status(&in);
}
