#include "cli/query/verbs.h"

#include <getopt.h>

#include "common/base/log.h"
#include "common/base/units.h"

const VerbGroup query_verbs = {
    "Ask the snapshots",
    (const Verb *const[]){&report_verb, &annotate_verb, &diff_verb, &snapshots_verb, &validate_verb,
                          NULL},
};

int query_exit_status(int code, const Error *error, const Coverage *coverage)
{
    if (code >= 0)
        return coverage ? coverage_exit_status(coverage) : EXIT_SUCCESS;
    log_error(code, "%s", error_text(error, code));
    return EXIT_FAILURE;
}

int query_take_limit(char **argv, size_t *out)
{
    Error error = {0};
    uint64_t limit;
    if (units_parse_number(optarg, 0, UINT32_MAX, &limit, &error) < 0)
        return verb_usage_error(argv[0], "--limit: %s", error.text);
    *out = limit;
    return EXIT_SUCCESS;
}
