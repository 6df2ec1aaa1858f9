#include "symbolizer/base/spans.h"
#include "support/unit.h"

enum { ROUNDS = 300, WIDTH = 200, SPANS_MAX = 60 };

START_TEST(flattening_is_painting_in_order)
{
    Random random = random_seeded();
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t base = round % 2 ? UINT64_MAX - WIDTH : 0;
        uint32_t painted[WIDTH] = {0};
        AUTO_VEC Spans spans = {0};
        for (uint32_t value = 1, count = random_below(&random, SPANS_MAX); value <= count;
             value++) {
            uint64_t start = random_below(&random, WIDTH);
            uint64_t end = start + random_below(&random, (WIDTH - start) / (1 + value % 4) + 1);
            OK(spans_add(&spans, base + start, base + end, value));
            for (uint64_t i = start; i < end; i++)
                painted[i] = value;
        }
        OK(spans_flatten(&spans));
        uint32_t found[WIDTH];
        for (uint64_t i = 0; i < WIDTH; i++) {
            const Span *span = spans_find(&spans, base + i);
            found[i] = span ? span->value : 0;
        }
        ck_assert_mem_eq(found, painted, sizeof(found));
    }
}
END_TEST

START_TEST(sorting_keeps_the_order_of_equals)
{
    Random random = random_seeded();
    AUTO_VEC Spans spans = {0};
    for (uint32_t i = 0; i < 2000; i++)
        OK(VEC_PUSH(&spans,
                    (Span){.start = random_next(&random) & 0x8001000000030103, .value = i}));
    OK(spans_sort(&spans));
    ck_assert_uint_eq(spans.count, 2000);
    for (const Span *span = spans.items; span + 1 < spans.items + spans.count; span++)
        ck_assert(span->start < span[1].start ||
                  (span->start == span[1].start && span->value < span[1].value));
}
END_TEST

UNIT_TESTS(flattening_is_painting_in_order, sorting_keeps_the_order_of_equals)
