#include "export/readers/pprof-pruning.h"

#include <ctype.h>

#include "common/base/text.h"

enum { PATTERN_MAX_BYTES = 2048 }; /* twice pprof's own list of allocators */

void pprof_pruning_deinit(PprofPruning *pruning)
{
    if (pruning->drop.is_set)
        regfree(&pruning->drop.compiled);
    if (pruning->keep.is_set)
        regfree(&pruning->keep.compiled);
}

/*
 * Patterns are RE2's. This admits the part that means the same to regcomp(), without the anchors
 * and the repeats of groups on which that can take exponential time.
 */
static bool is_plain_pattern(const char *pattern)
{
    char last = '(';
    for (const char *at = pattern; *at; at++) {
        bool is_anchor = *at == '$' || (*at == '^' && last != '[');
        bool repeats_nothing = strchr("*+?", *at) && strchr("(|*+?", last);
        bool repeats_group = strchr("*+", *at) && last == ')';
        if (*at == '{' || is_anchor || repeats_nothing || repeats_group)
            return false;
        last = *at;
        if (*at == '\\' && (!ispunct((unsigned char)*++at) || strchr("<>`'", *at)))
            return false;
    }
    return strlen(pattern) <= PATTERN_MAX_BYTES;
}

static int compile_pattern(PprofFile *file, PprofField field, FramePattern *pattern)
{
    const char *text;
    TRY(pprof_file_text(file, file->numbers[field], &text));
    if (!*text)
        return 0;
    CLEANUP(buffer_deinit) Buffer whole = {0};
    buffer_printf(&whole, "^(%s)$", text);
    TRY(buffer_status(&whole));
    if (!is_plain_pattern(text) ||
        regcomp(&pattern->compiled, whole.data, REG_EXTENDED | REG_NOSUB) != 0)
        return ERROR(file->error, -EBADMSG,
                     "its %s is a pattern of a kind that is not supported: %.60s",
                     field == PPROF_DROP_FRAMES ? "drop_frames" : "keep_frames", text);
    pattern->is_set = true;
    return 0;
}

static bool pattern_matches(const FramePattern *pattern, const char *name)
{
    return pattern->is_set && regexec(&pattern->compiled, name, 0, NULL, 0) == 0;
}

int pprof_pruning_init(PprofPruning *pruning, PprofFile *file)
{
    TRY(compile_pattern(file, PPROF_DROP_FRAMES, &pruning->drop));
    return compile_pattern(file, PPROF_KEEP_FRAMES, &pruning->keep);
}

/* As in pprof, the patterns see a name without its parameters. */
int pprof_pruning_drops(const PprofPruning *pruning, const char *name)
{
    if (!pruning->drop.is_set || !*name)
        return 0;
    AUTO_FREE char *bare = TRY_ALLOC(strdup(name + (*name == '.')));
    char *end = bare;
    while (*end) {
        const char *rest =
            text_after(end, "operator()") ?: text_after(end, "(anonymous namespace)");
        if (!rest && *end == '(')
            break;
        end += rest ? rest - end : 1;
    }
    *end = '\0';
    return pattern_matches(&pruning->drop, bare) && !pattern_matches(&pruning->keep, bare);
}
