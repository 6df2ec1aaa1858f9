#include "cli/output/unmatched.h"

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

void unmatched_warn_of_read(const Coverage *coverage, const char *prefix)
{
    const Unmatched *unmatched = &coverage->unmatched;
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
        log_warning(0, "%sthe filter matches something in these snapshots, but no %s in the span",
                    prefix, noun);
}
