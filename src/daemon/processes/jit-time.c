#include "daemon/processes/jit-time.h"

#include <linux/openat2.h>

enum { SLOT_MS = JIT_STAMP_MAX_MS };

/*
 * One for rounding a time down to milliseconds, and one for turning a date into a monotonic time.
 */
enum { ROUNDING_MS = 2 };

/* From the lowest bit: the JitMemory plus one, whether it lasts to its slot's end, and the time. */
enum { STAMP_MEMORY = 3, STAMP_TO_SLOT_END = 4, STAMP_TIME_SHIFT = 3 };

/* Returns true if the file has changed since the last look. */
static bool add_look(JitLooks *looks, const struct statx *status, uint64_t now_ns)
{
    JitLook look = {status->stx_size, jit_date_to_monotonic(timestamp_ns(status->stx_mtime)),
                    now_ns};
    JitLook *last = looks->count > 0 ? &looks->items[looks->count - 1] : NULL;
    if (last && looks->inode == status->stx_ino && look.size == last->size &&
        look.modified_ns < last->modified_ns + NS_PER_MS) {
        last->seen_ns = now_ns;
        return false;
    }
    if (last && (looks->inode != status->stx_ino || look.size <= last->size))
        looks->count = 0;
    if (looks->count == JIT_LOOKS_MAX)
        memmove(looks->items, looks->items + 1, --looks->count * sizeof(look));
    looks->inode = status->stx_ino;
    looks->items[looks->count++] = look;
    return true;
}

/* A map may come late, or be replaced. It is then in the kernel's cache, so no disk is asked. */
static void look_at_files(Files *files, const PinnedFile *pinned, uint64_t now_ns)
{
    PinnedJit *jit = pinned->jit;
    jit->looked_ns = now_ns;
    for (JitSource source = 0; source < JIT_SOURCE_COUNT; source++) {
        const char *name = jit->map_names[source];
        AUTO_CLOSE int current =
            name[0] ? path_pin(pinned->root, name, RESOLVE_NO_SYMLINKS | RESOLVE_CACHED) : -ENOENT;
        int fd = current >= 0 ? current : jit->files[source];
        jit->may_miss_maps |= current == -EINVAL && fd < 0; /* before Linux 5.12 */

        struct statx status;
        if (fd >= 0 && path_stat(fd, &status) == 0)
            files->has_jit_changed |=
                add_look(&jit->history.sources[source].looks, &status, now_ns);
    }
}

/* From when on the files that matter to this memory have surely been as they are. */
static uint64_t unchanged_since_ns(const JitHistory *history, JitMemory memory)
{
    uint64_t since_ns = 0;
    for (JitSource source = 0; source < JIT_SOURCE_COUNT; source++) {
        const JitLooks *looks = &history->sources[source].looks;
        if (looks->count > 0 && (jit_source_is_own(source) || memory == JIT_MEMORY_SHARED))
            since_ns = MAX(since_ns, looks->items[looks->count - 1].modified_ns + JIT_DATE_LAG_NS);
    }
    return since_ns;
}

JitStamp jit_stamp(Files *files, const File *jit, const Mapping *mapping, pid_t pid,
                   uint64_t time_ns)
{
    JitMemory memory = mapping->mapped_by == pid ? JIT_MEMORY_OWN
                       : mapping->shared_inode   ? JIT_MEMORY_SHARED
                                                 : JIT_MEMORY_COPIED;
    uint64_t time_ms = time_ns / NS_PER_MS;
    JitStamp flags = memory + 1;
    const PinnedJit *seen = jit->pinned ? jit->pinned->jit : NULL;
    if (seen && seen->looked_ns < time_ns)
        look_at_files(files, jit->pinned, MAX(files->now_ns, time_ns));

    uint64_t since_ms =
        seen ? unchanged_since_ns(&seen->history, memory) / NS_PER_MS + ROUNDING_MS : 0;
    bool is_awaited = !seen && files_is_available(files, jit);
    if (!is_awaited && time_ms >= since_ms) {
        time_ms = MAX(since_ms, time_ms - time_ms % SLOT_MS);
        flags |= !seen || seen->may_miss_maps ? STAMP_TO_SLOT_END : 0;
    }
    return (JitStamp)(time_ms << STAMP_TIME_SHIFT) | flags;
}

JitTime jit_stamp_to_time(JitStamp stamp, uint64_t now_ns)
{
    uint64_t latest_ms = now_ns / NS_PER_MS + SLOT_MS;
    uint64_t age_ms = (latest_ms - (stamp >> STAMP_TIME_SHIFT)) & (UINT32_MAX >> STAMP_TIME_SHIFT);
    uint64_t from_ms = latest_ms - age_ms;
    uint64_t end_ms = from_ms + (stamp & STAMP_TO_SLOT_END ? SLOT_MS - from_ms % SLOT_MS : 1);
    return (JitTime){from_ms * NS_PER_MS, end_ms * NS_PER_MS - 1, (stamp & STAMP_MEMORY) - 1};
}
