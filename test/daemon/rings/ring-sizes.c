#include "daemon/rings/ring-sizes.h"

#include "common/base/clock.h"
#include "daemon/rings/ring.h"
#include "support/unit.h"

enum { UNWOUND_BYTES = 33 * KIB, CHAINED_BYTES = 320 };

static RingDemand demand_of(size_t record_bytes, uint64_t hertz, int cpus)
{
    return (RingDemand){record_bytes, hertz, cpus, ring_budget_bytes(cpus)};
}

START_TEST(rings_follow_the_rate_and_the_size_of_samples)
{
    ck_assert_uint_eq(ring_size_for_samples(demand_of(CHAINED_BYTES, 49, 2)), 64 * KIB);
    ck_assert_uint_eq(ring_size_for_samples(demand_of(UNWOUND_BYTES, 49, 2)), 2 * MIB);
    ck_assert_uint_eq(ring_size_for_samples(demand_of(UNWOUND_BYTES, 4999, 2)), 16 * MIB);
    ck_assert_uint_eq(ring_size_for_samples(demand_of(UNWOUND_BYTES, 49, 256)), 512 * KIB);
    ck_assert_uint_eq(ring_size_for_samples(demand_of(UNWOUND_BYTES, 999, 256)), 512 * KIB);
}

START_TEST(at_the_default_rate_a_ring_holds_a_quarter_second_above_its_watermark)
{
    for (int cpus = 1; cpus <= 8192; cpus++) {
        RingDemand demand = demand_of(UNWOUND_BYTES, 49, cpus);
        size_t size = ring_size_for_samples(demand);
        size_t records_at_wake_up = ring_watermark_bytes(size, demand) / UNWOUND_BYTES + 1;
        ck_assert_uint_le((records_at_wake_up + 13) * UNWOUND_BYTES, size);
    }
}

START_TEST(only_a_clock_gives_a_ring_headroom_and_that_leaves_a_quarter_second)
{
    Ring ring = {.layout.period = NS_PER_S / 49, .record_room_bytes = UNWOUND_BYTES};
    for (ring.data_bytes = 512 * KIB; ring.data_bytes <= 16 * MIB; ring.data_bytes *= 2) {
        ring.counts_time = false;
        ck_assert_uint_eq(ring_headroom_ns(&ring), 0);
        ring.counts_time = true;
        uint64_t headroom_ns = ring_headroom_ns(&ring);
        uint64_t records = (headroom_ns + NS_PER_S / 4) / ring.layout.period + 1;
        ck_assert(headroom_ns > 0 && records * UNWOUND_BYTES <= ring.data_bytes);
    }
    ring.layout.period = NS_PER_S / 4999;
    ring.data_bytes = 16 * MIB;
    ck_assert_uint_eq(ring_headroom_ns(&ring), 0);
}

static uint64_t weight_at(Ring *ring, uint64_t time_ns)
{
    Sample sample = {.time_ns = time_ns, .period = ring->layout.period};
    ring_weigh_sample(ring, &sample);
    ring->latest.last_ns = time_ns;
    return sample.period;
}

START_TEST(a_clocks_weights_add_up_to_the_time_across_a_change_of_rate)
{
    Ring ring = {.layout.period = 80,
                 .counts_time = true,
                 .rate = {.opened = 20, .divisor = 4, .changed_ns = 135, .former_period = 20}};
    ck_assert_uint_eq(weight_at(&ring, 120), 20);
    ck_assert_uint_eq(weight_at(&ring, 215), 215 - 120);
    ck_assert_uint_eq(weight_at(&ring, 295), 80);
}

START_TEST(fifteen_default_samples_with_full_chains_fit_a_ring_of_the_budget)
{
    RecordingOptions options = {.call_graph = CALL_GRAPH_DWARF, .stack_copy_bytes = 32 * KIB};
    size_t bytes = ring_sample_bytes(&options);
    ck_assert_uint_gt(bytes, 32 * KIB + PERF_MAX_STACK_DEPTH * sizeof(uint64_t));
    ck_assert_uint_le(15 * bytes, ring_size_for_samples(demand_of(bytes, 49, 256)));
    ck_assert_uint_eq(ring_size_for_samples(demand_of(bytes, 49, 256)), 512 * KIB);
}

START_TEST(any_demand_gets_a_ring_that_works_within_the_total)
{
    Random random = random_seeded();
    for (int i = 0; i < 2000; i++) {
        RingDemand demand = demand_of(64 + random_below(&random, 64 * KIB),
                                      random_next(&random) >> random_below(&random, 64),
                                      (int)random_below(&random, 2048));
        size_t size = ring_size_for_samples(demand);
        ck_assert(size >= 2 * demand.record_bytes && (size & (size - 1)) == 0);
        ck_assert(size <= 16 * MIB && size * demand.ring_count <= demand.budget_bytes);
        uint32_t watermark = ring_watermark_bytes(size, demand);
        ck_assert(watermark > 0 && watermark <= size / 3);
    }
    ck_assert_uint_le(256 * ring_size_for_sideband(256, ring_budget_bytes(256)), 16 * MIB);
}

UNIT_TESTS(rings_follow_the_rate_and_the_size_of_samples,
           at_the_default_rate_a_ring_holds_a_quarter_second_above_its_watermark,
           only_a_clock_gives_a_ring_headroom_and_that_leaves_a_quarter_second,
           a_clocks_weights_add_up_to_the_time_across_a_change_of_rate,
           fifteen_default_samples_with_full_chains_fit_a_ring_of_the_budget,
           any_demand_gets_a_ring_that_works_within_the_total)
