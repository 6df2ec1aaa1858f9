#include "daemon/service/runtime-status.h"

void runtime_status_add_problems(Request *request, const RuntimeStats *stats)
{
    if (stats->bpf_problem.text[0] != '\0')
        words_append(&request->values, "runtimes_bpf_problem=%s", stats->bpf_problem.text);
    for (unsigned i = 0; i < stats->unread_count; i++) {
        Buffer *row = request_add_row(request);
        words_append(row, "unread_runtime=%s", language_name(stats->unread[i].language));
        words_append(row, "program=%s", stats->unread[i].program);
        words_append(row, "reason=%s", stats->unread[i].reason);
    }
}

void runtime_status_add_counts(Request *request, const RuntimeStats *stats, Languages runtimes)
{
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++) {
        if (!languages_have(runtimes, language))
            continue;
        Buffer *row = request_add_row(request);
        words_append(row, "runtime=%s", language_name(language));
        words_append(row, "processes=%u", stats->processes[language]);
    }
}
