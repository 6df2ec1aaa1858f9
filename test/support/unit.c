#include "support/unit.h"

#include <inttypes.h>
#include <stdio.h>

/* Only a hang should reach it, also under sanitizers on a busy machine. */
enum { TIMEOUT_S = 120 };

static uint64_t seed(void)
{
    const char *text = getenv("PERFSNAP_TEST_SEED");
    return text ? strtoull(text, NULL, 0) : 1;
}

int unit_ok(long result, const char *call, const char *file, int line)
{
    if (result < 0)
        ck_abort_msg("%s:%d: %s: %s", file, line, call, strerror((int)-result));
    return (int)result;
}

Random random_seeded(void)
{
    return (Random){seed()};
}

/* SplitMix64. */
uint64_t random_next(Random *random)
{
    uint64_t z = random->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

uint64_t random_below(Random *random, uint64_t limit)
{
    return random_next(random) % limit;
}

int main(void)
{
    TCase *tests = tcase_create("unit");
    tcase_set_timeout(tests, TIMEOUT_S);
    for (const TTest *const *test = unit_tests(); *test; test++)
        tcase_add_test(tests, *test);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    if (!passed)
        printf("PERFSNAP_TEST_SEED=%" PRIu64 "\n", seed());
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
