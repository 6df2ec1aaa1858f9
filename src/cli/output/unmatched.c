#include "cli/output/unmatched.h"

#include <inttypes.h>

#include "common/base/log.h"

void unmatched_warn(const Unmatched *unmatched, const char *prefix)
{
    CLEANUP(text_list_deinit) TextList sentences = {0};
    int r = unmatched_describe(unmatched, &sentences);
    VEC_FOREACH (sentence, &sentences)
        log_warning(0, "%s%s", prefix, *sentence);
    if (r < 0)
        log_warning(r, "%scannot list the filters that match nothing: %m", prefix);
}

void unmatched_warn_of_steps(const Coverage *coverage, const char *prefix)
{
    CLEANUP(buffer_deinit) Buffer spans = {0};
    span_list_describe(&coverage->without_threads, &spans);
    if (coverage->without_threads.count > 0)
        log_warning(0, "%sthe history has merged the threads of %s, so that time is left out",
                    prefix, buffer_text(&spans));
    if (coverage->undecided > 0)
        log_warning(0,
                    "%sthe history has thinned the stacks of %" PRIu64 " samples that may have "
                    "held the function; --focus leaves them out, and --ignore keeps them",
                    prefix, coverage->undecided);
}

void unmatched_warn_of_read(const Coverage *coverage, const char *prefix)
{
    const Unmatched *unmatched = &coverage->unmatched;
    unmatched_warn_of_steps(coverage, prefix);
    if (coverage_is_all_paused(coverage) && !unmatched_chooses_snapshots(unmatched)) {
        if (unmatched->values.count > 0)
            log_warning(0, "%sthe recording was paused throughout the span", prefix);
        return;
    }
    unmatched_warn(unmatched, prefix);
    if (coverage->files == 0 || coverage->samples + coverage->idle > 0 ||
        !unmatched_only_together(unmatched))
        return;
    const char *noun = coverage->kind == SAMPLE_WAITING ? "wait" : "sample";
    if (unmatched->values.count > 1)
        log_warning(0, "%seach filter matches something, but no %s in the span matches all", prefix,
                    noun);
    else
        log_warning(0, "%sthe filter matches something in these profiles, but no %s in the span",
                    prefix, noun);
}
