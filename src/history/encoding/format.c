#include "history/encoding/format.h"

/* clang-format off */
const Layout section_layouts[SECTION_TYPES] = {
    [SECTION_SPAN] = {"span", {
        FIELD(0, AS_NUMBER, Profile, start_ns),
        FIELD(1, AS_NUMBER, Profile, end_ns),
        FIELD(2, AS_FLAG, Profile, seconds_from_start),
    }},
    [SECTION_SOURCES] = {"sources", {
        FIELD(0, AS_TEXT, Source, host),
        FIELD(1, AS_TEXT, Source, machine_id),
        FIELD(2, AS_TEXT, Source, boot_id),
        FIELD(3, AS_TEXT, Source, kernel),
        FIELD(4, AS_TEXT, Source, arch),
        FIELD(5, AS_TEXT, Source, cpus_without_counter),
        FIELD(6, AS_NUMBER, Source, reduced),
        FIELD(7, AS_DELTA, Source, start_ns),
        FIELD(8, AS_DELTA, Source, end_ns),
        FIELD(9, AS_NUMBER, Source, step_seconds),
        FIELD(10, AS_NUMBER, Source, peak_ns),
    }},
    [SECTION_LABELS] = {"labels", {
        FIELD(0, AS_DELTA, Label, source),
        FIELD(1, AS_TEXT, Label, key),
        FIELD(2, AS_TEXT, Label, value),
    }},
    [SECTION_EVENTS] = {"events", {
        FIELD(0, AS_TEXT, ProfileEvent, name),
        FIELD(1, AS_TEXT, ProfileEvent, unit),
        FIELD(2, AS_NUMBER, ProfileEvent, frequency_hz),
        FIELD(3, AS_NUMBER, ProfileEvent, period),
        FIELD(4, AS_NUMBER, ProfileEvent, kind),
    }},
    [SECTION_CPUS] = {"CPUs", {
        FIELD(0, AS_NUMBER, CpuCount, event),
        FIELD(1, AS_DELTA, CpuCount, source),
        FIELD(2, AS_DELTA, CpuCount, cpu),
        FIELD(3, AS_NUMBER, CpuCount, pmc),
        FIELD(4, AS_NUMBER, CpuCount, samples),
        FIELD(5, AS_NUMBER, CpuCount, lost),
        FIELD(6, AS_NUMBER, CpuCount, throttled),
    }},
    [SECTION_LOSSES] = {"losses", {
        FIELD(0, AS_NUMBER, Loss, key.event),
        FIELD(1, AS_DELTA, Loss, key.source),
        FIELD(2, AS_NUMBER, Loss, key.idle),
        FIELD(3, AS_DELTA, Loss, key.second),
        FIELD(4, AS_NUMBER, Loss, samples),
        FIELD(5, AS_NUMBER, Loss, throttled_ns),
        FIELD(6, AS_NUMBER, Loss, weight),
        FIELD(7, AS_FLAG, Loss, stalled),
    }},
    [SECTION_MODULES] = {"modules", {
        FIELD(0, AS_TEXT, ModuleRow, module.name),
        FIELD(0, AS_TEXT, ModuleRow, module.build_id),
        FIELD(1, AS_NUMBER, ModuleRow, symbols),
    }},
    [SECTION_SYMBOLS] = {"symbols", {
        FIELD(0, AS_TEXT, SymbolRow, symbol.name),
        FIELD(0, AS_TEXT, SymbolRow, symbol.linkage_name),
        FIELD(0, AS_NUMBER, SymbolRow, symbol.line),
        FIELD(1, AS_DELTA, SymbolRow, symbol.address),
        FIELD(2, AS_NUMBER, SymbolRow, symbol.size),
        FIELD(3, AS_FLAG, SymbolRow, symbol.resolved),
        FIELD(3, AS_FLAG, SymbolRow, named_by_address),
        FIELD(4, AS_TEXT, SymbolRow, symbol.file),
        FIELD(5, AS_NUMBER, SymbolRow, locations),
    }},
    [SECTION_LOCATIONS] = {"locations", {
        FIELD(0, AS_NUMBER, Location, offset),
        FIELD(1, AS_TEXT, Location, file),
        FIELD(2, AS_DELTA, Location, line),
        FIELD(3, AS_NUMBER, Location, inlined_count),
    }},
    [SECTION_INLINED] = {"inlined functions", {
        FIELD(0, AS_TEXT, Inlined, name),
        FIELD(1, AS_TEXT, Inlined, file),
        FIELD(2, AS_NUMBER, Inlined, line),
    }},
    [SECTION_STACKS] = {"stacks", {
        FIELD(0, AS_NUMBER, StackRow, dropped),
        FIELD(1, AS_NUMBER, StackRow, added),
        FIELD(2, AS_FLAG, StackRow, truncated),
    }},
    [SECTION_FRAMES] = {"frames", {
        FIELD(0, AS_NUMBER, FrameRow, callee),
        FIELD(1, AS_NUMBER, FrameRow, location),
    }},
    [SECTION_PROCESSES] = {"processes", {
        FIELD(0, AS_DELTA, Process, source),
        FIELD(1, AS_DELTA, Process, pid),
        FIELD(2, AS_TEXT, Process, name),
        FIELD(3, AS_TEXT, Process, exe),
        FIELD(4, AS_DELTA, Process, started_ns),
        FIELD(5, AS_NUMBER, Process, merged),
    }},
    [SECTION_THREADS] = {"threads", {
        FIELD(0, AS_DELTA, ThreadRow, thread.process),
        FIELD(1, AS_NUMBER, ThreadRow, thread.tid),
        FIELD(2, AS_TEXT, ThreadRow, thread.name),
        FIELD(3, AS_FLAG, ThreadRow, named_as_process),
        FIELD(4, AS_DELTA, ThreadRow, first_second),
    }},
    [SECTION_ENTRIES] = {"entries", {
        FIELD(0, AS_DELTA, EntryRow, key.stack),
        FIELD(1, AS_DELTA, EntryRow, key.thread),
        FIELD(2, AS_NUMBER, EntryRow, key.event),
        FIELD(3, AS_DELTA, EntryRow, key.cpu),
        FIELD(4, AS_FLAG, EntryRow, moved),
        FIELD(5, AS_TEXT, EntryRow, key.cgroup),
        FIELD(6, AS_NUMBER, EntryRow, count.samples),
        FIELD(7, AS_NUMBER, EntryRow, count.weight),
        FIELD(8, AS_NUMBER, EntryRow, count.missed),
        FIELD(9, AS_NUMBER, EntryRow, buckets),
    }},
    [SECTION_BUCKETS] = {"time buckets", {
        FIELD(0, AS_NUMBER, TimeBucket, second),
        FIELD(1, AS_NUMBER, TimeBucket, count.samples),
        FIELD(2, AS_NUMBER, TimeBucket, count.weight),
        FIELD(3, AS_NUMBER, TimeBucket, count.missed),
    }},
    [SECTION_CUMULATIVE] = {"cumulative counts", {
        FIELD(0, AS_DELTA, Cumulative, thread),
        FIELD(1, AS_NUMBER, Cumulative, event),
        FIELD(2, AS_TEXT, Cumulative, cgroup),
        FIELD(3, AS_DELTA, Cumulative, location),
        FIELD(4, AS_FLAG, Cumulative, of_module),
        FIELD(5, AS_NUMBER, Cumulative, count.samples),
        FIELD(6, AS_NUMBER, Cumulative, count.weight),
        FIELD(7, AS_NUMBER, Cumulative, count.missed),
    }},
};
/* clang-format on */

int format_read_version(Cursor *columns)
{
    const char *magic = cursor_take(columns, strlen(BLOB_MAGIC));
    int version = (int)cursor_number(columns, INT32_MAX);
    return version > 0 && memcmp(magic, BLOB_MAGIC, strlen(BLOB_MAGIC)) == 0 ? version : -EBADMSG;
}
