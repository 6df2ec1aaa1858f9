#include "daemon/rings/ring-sizes.h"

#include "support/unit.h"

enum { UNWOUND_BYTES = 33 * KIB, CHAINED_BYTES = 320 };

START_TEST(rings_follow_the_rate_and_the_size_of_samples)
{
    ck_assert_uint_eq(ring_size_for_samples((RingDemand){CHAINED_BYTES, 49, 2}), 64 * KIB);
    ck_assert_uint_eq(ring_size_for_samples((RingDemand){UNWOUND_BYTES, 49, 2}), 2 * MIB);
    ck_assert_uint_eq(ring_size_for_samples((RingDemand){UNWOUND_BYTES, 4999, 2}), 16 * MIB);
    ck_assert_uint_eq(ring_size_for_samples((RingDemand){UNWOUND_BYTES, 49, 256}), 256 * KIB);
}

START_TEST(any_demand_gets_a_ring_that_works_within_the_total)
{
    Random random = random_seeded();
    for (int i = 0; i < 2000; i++) {
        RingDemand demand = {
            .record_bytes = 64 + random_below(&random, 64 * KIB),
            .records_per_s = random_next(&random) >> random_below(&random, 64),
            .ring_count = random_below(&random, 2048),
        };
        size_t size = ring_size_for_samples(demand);
        ck_assert(size >= 2 * demand.record_bytes && (size & (size - 1)) == 0);
        ck_assert(size <= 16 * MIB && size * demand.ring_count <= 512 * MIB);
    }
    ck_assert_uint_le(256 * ring_size_for_sideband(256), 16 * MIB);
}

UNIT_TESTS(rings_follow_the_rate_and_the_size_of_samples,
           any_demand_gets_a_ring_that_works_within_the_total)
