/* What unit tests share. A test file defines its tests and lists them in UNIT_TESTS(). */
#pragma once

#include <check.h>
#include <string.h>

#include "common/base/macro.h"

const TTest *const *unit_tests(void);

#define UNIT_TESTS(...)                                                                            \
    const TTest *const *unit_tests(void)                                                           \
    {                                                                                              \
        static const TTest *tests[ARRAY_LEN(((const TTest *[]){__VA_ARGS__})) + 1];                \
        memcpy(tests, (const TTest *[]){__VA_ARGS__, NULL}, sizeof(tests));                        \
        return tests;                                                                              \
    }

/* Asserts that a call gave no negative errno, and yields its result. */
#define OK(call) unit_ok(call, #call, __FILE__, __LINE__)
int unit_ok(long result, const char *call, const char *file, int line);

/* The seed is fixed unless PERFSNAP_TEST_SEED sets it, and a failing run prints it. */
typedef struct Random {
    uint64_t state;
} Random;

Random random_seeded(void);
uint64_t random_next(Random *random);
uint64_t random_below(Random *random, uint64_t limit);
