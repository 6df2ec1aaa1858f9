#include "cli/verbs/diff/page.h"

#include "cli/output/file.h"
#include "cli/output/page.h"

/* Gives the page's functions the identity that they have in the comparison. */
typedef struct VerdictFinder {
    CodeIndex *code;
    U32Vec ranks; /* by key: the position of its verdict plus one, or 0 */
    PageVerdicts verdicts;
} VerdictFinder;

static void finder_deinit(VerdictFinder *finder)
{
    VEC_DEINIT(&finder->ranks);
    VEC_DEINIT(&finder->verdicts.functions);
}

static int begin_profile(void *context, const Profile *profile)
{
    VerdictFinder *finder = context;
    return code_index_begin(finder->code, profile);
}

static int rank_of(void *context, const Frame *frame)
{
    VerdictFinder *finder = context;
    size_t key = TRY(code_index_key_of(finder->code, frame));
    return key < finder->ranks.count ? (int)finder->ranks.items[key] : 0;
}

static int list_verdicts(const Verdicts *verdicts, VerdictFinder *finder)
{
    TRY(VEC_EXTEND(&finder->ranks, finder->code->keys.count));
    finder->verdicts.total_is_real = verdicts->total.real;
    VEC_FOREACH (verdict, &verdicts->functions) {
        TRY(VEC_PUSH(&finder->verdicts.functions,
                     (PageVerdict){verdict->own.real, verdict->cumulative.real}));
        for (size_t i = 0; i < verdict->key_count; i++)
            finder->ranks.items[verdicts->keys.items[verdict->index + i]] =
                (uint32_t)finder->verdicts.functions.count;
    }
    return 0;
}

int diff_write_page(Diff *diff, const char *path, Error *error)
{
    CLEANUP(finder_deinit) VerdictFinder finder = {.code = &diff->comparison.code};
    FunctionMatcher matcher = {begin_profile, rank_of, &finder};
    if (diff->request->by == BY_SYMBOL) {
        TRY(list_verdicts(&diff->verdicts, &finder));
        finder.verdicts.matcher = &matcher;
    }
    HtmlPage page = {
        .side_count = SIDES,
        .event = diff->event.items[0],
        .per = exposure_name(diff->per),
        .verdicts = finder.verdicts,
    };
    for (Side side = BEFORE; side < SIDES; side++)
        page.sides[side] =
            (HtmlSide){&diff->merged[side], 1 / diff->comparison.batches[side].exposure};
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(output_file_open(&file, path, 0666, error));
    TRY(page_write(&page, file.fd, path, error));
    return output_file_commit(&file, error);
}
