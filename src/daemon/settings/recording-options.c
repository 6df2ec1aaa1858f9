#include "daemon/settings/recording-options.h"

#include "common/base/clock.h"

const RecordingPolicy policy_always_on = {
    .batches_wakeups = true,
    .waits_for_counters = true,
    .has_own_ring_budget = true,
    .logs_notes = true,
    .events_are_public = true,
    .how_to_free = "\"perfsnap pause\" frees it",
    /* With the time between flushes, this keeps what a crash can lose within 5 s. */
    .max_pending_ns = 2 * NS_PER_S,
};

const RecordingPolicy policy_client = {
    .how_to_free = "it is free once that recording ends",
    /* It makes no promise about crashes, and often starts cold on a busy machine. */
    .max_pending_ns = 10 * NS_PER_S,
};

void recording_options_init(RecordingOptions *options)
{
    *options = (RecordingOptions){
        .frequency_hz = 49, /* out of step with timers that tick 50 or 100 times a second */
        .call_graph = CALL_GRAPH_DWARF,
        .policy = &policy_client,
        .stack_copy_bytes = 32 * KIB,
        .bytes = BYTES_HOT,
        .runtimes = LANGUAGES_ALL,
        .wait_targets = true,
        .memory_bytes = 128 * MIB,
    };
}

void recording_options_deinit(RecordingOptions *options)
{
    text_list_deinit(&options->events);
    text_list_deinit(&options->labels);
    text_list_deinit(&options->include);
    text_list_deinit(&options->exclude);
    text_list_deinit(&options->debug_directories);
}

int recording_options_copy(RecordingOptions *to, const RecordingOptions *from)
{
    *to = *from;
    to->events = to->labels = to->include = to->exclude = to->debug_directories = (TextList){0};
    TRY(text_list_add_all(&to->events, &from->events));
    TRY(text_list_add_all(&to->labels, &from->labels));
    TRY(text_list_add_all(&to->include, &from->include));
    TRY(text_list_add_all(&to->exclude, &from->exclude));
    return text_list_add_all(&to->debug_directories, &from->debug_directories);
}
