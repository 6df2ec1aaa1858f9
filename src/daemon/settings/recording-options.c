#include "daemon/settings/recording-options.h"

void recording_options_init(RecordingOptions *options)
{
    *options = (RecordingOptions){
        .frequency_hz = 49, /* off the beat of the timers that tick 50 or 100 times a second */
        .call_graph = CALL_GRAPH_DWARF,
        .stack_copy_bytes = 32 * KIB,
        .bytes = BYTES_HOT,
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
