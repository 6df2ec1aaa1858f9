#include "daemon/runtimes/recognition.h"

#define LARGE_FILE_BYTES (2 * MIB) /* the smallest libpython has 3 MB, and libc has less */
#define SEARCH_INTERVAL_NS NS_PER_S
#define RETRY_NS (10 * NS_PER_S)

typedef struct LanguageJob {
    Job job;
    Recognition *recognition; /* for `finish` alone */
    Symbolizer *symbolizer;
    PinnedFile *pinned;
    uint32_t file;
    int language; /* or a negative errno */
} LanguageJob;

static void run_language(Job *job)
{
    LanguageJob *asked = CONTAINER_OF(job, LanguageJob, job);
    asked->language = symbolizer_find_language(asked->symbolizer, asked->pinned);
    job->quiet &= asked->language <= LANGUAGE_NONE;
}

static bool is_final(int error)
{
    return error == -ENOEXEC || error == -ESTALE || error == -EACCES || error == -EPERM ||
           error == -ENOENT;
}

static void finish_language(Job *job)
{
    LanguageJob *asked = CONTAINER_OF(job, LanguageJob, job);
    Files *files = asked->recognition->symbolizers->files;
    File *file = files_get(files, asked->file);
    if (file && asked->language < 0 && !is_final(asked->language))
        file->runtime.mapped.next_ask_ns = files->now_ns + RETRY_NS;
    if (file && asked->language > LANGUAGE_NONE) {
        file->runtime.mapped.language = (Language)asked->language;
        asked->recognition->has_found = true;
    }
}

static void destroy_language(Job *job)
{
    LanguageJob *asked = CONTAINER_OF(job, LanguageJob, job);
    pinned_file_unref(asked->pinned);
    free(asked);
}

static void ask_about(Recognition *recognition, File *file)
{
    /* Rules are answered sooner, but that symbolizer is not worth starting for this. */
    SymbolizerClient *client = recognition->symbolizers;
    RequestQueue *queue =
        recognition->options->call_graph == CALL_GRAPH_DWARF ? &client->rules : &client->names;
    LanguageJob *asked = malloc(sizeof(*asked));
    if (!asked)
        return;
    *asked = (LanguageJob){
        .job = {.run = run_language,
                .finish = finish_language,
                .destroy = destroy_language,
                .quiet = true},
        .recognition = recognition,
        .symbolizer = queue->symbolizer,
        .pinned = pinned_file_ref(file->pinned),
        .file = file->id,
    };
    file->runtime.mapped.next_ask_ns = UINT64_MAX;
    pool_submit(queue->pool, &asked->job);
}

void recognition_advance(Recognition *recognition)
{
    Files *files = recognition->symbolizers->files;
    if (!TAKE(files->has_new) && files->now_ns < recognition->next_search_ns)
        return;
    recognition->next_search_ns = files->now_ns + SEARCH_INTERVAL_NS;
    bool has_filter = recording_has_filter(recognition->options);
    MAP_FOREACH (File, file, &files->by_id)
        if (file->kind == FILE_MAPPED && file->pinned && file->references > 0 &&
            files->now_ns >= file->runtime.mapped.next_ask_ns &&
            (file->sampled_ns != 0 || (!has_filter && file->pinned->id.size >= LARGE_FILE_BYTES)))
            ask_about(recognition, file);
}
