#include "daemon/rings/merge.h"
#include "support/kernel.h"
#include "support/unit.h"

enum { RINGS = 7, RING_BYTES = 4096 };

typedef struct Seen {
    uint64_t last_ns;
    unsigned samples, sideband;
} Seen;

static void check_order(Seen *seen, Ring *ring, const struct perf_event_header *record)
{

    uint64_t time_ns;
    if (record->type == PERF_RECORD_SAMPLE) {
        Sample sample;
        OK(record_decode_sample(record, &ring->layout, &sample));
        ck_assert_uint_eq(sample.chain[sample.chain_length - 1], sample.time_ns * 3);
        ck_assert_uint_eq(sample.period, FEED_PERIOD);
        time_ns = sample.time_ns;
        seen->samples++;
    } else {
        SidebandRecord sideband;
        OK(record_decode_sideband(record, &sideband));
        ck_assert_str_eq(sideband.name, "/usr/bin/app");
        ck_assert_uint_eq(sideband.file.inode, sideband.time_ns);
        time_ns = sideband.time_ns;
        seen->sideband++;
    }
    ck_assert_uint_eq(time_ns, seen->last_ns + 1);
    seen->last_ns = time_ns;
}

static void drain(Ring **rings, size_t count, uint64_t horizon_ns, Seen *seen)
{
    RingMerge merge;
    ring_merge_init(&merge, rings, count, horizon_ns);
    Ring *ring;
    for (const struct perf_event_header *record; (record = ring_merge_next(&merge, &ring));)
        check_order(seen, ring, record);
}

START_TEST(records_come_whole_and_in_order_up_to_the_horizon)
{
    Feed feeds[RINGS];
    Ring *rings[RINGS];
    for (int i = 0; i < RINGS; i++) {
        OK(feed_init(&feeds[i], (RingLabel){i == 0 ? RING_SIDEBAND : 0, i, 0}, RING_BYTES));
        rings[i] = feeds[i].ring;
    }

    Random random = random_seeded();
    Seen seen = {0};
    uint64_t now_ns = 0;
    for (int round = 0; round < 500; round++) {
        while (now_ns < seen.last_ns + 25) {
            Who who = {++now_ns, 1, 1};
            uint64_t addresses[] = {now_ns * 3, now_ns * 3, now_ns * 3, now_ns * 3};
            size_t i = random_below(&random, RINGS);
            ck_assert(
                i == 0 ? feed_map(&feeds[i], who, 0x1000, 0x1000, now_ns, "/usr/bin/app")
                       : feed_user_sample(&feeds[i], who, addresses, 1 + random_below(&random, 4)));
        }
        uint64_t horizon_ns = now_ns - random_below(&random, 10);
        drain(rings, RINGS, horizon_ns, &seen);
        ck_assert_uint_eq(seen.last_ns, horizon_ns);
    }
    ck_assert_uint_gt(seen.sideband, 1000);

    for (int i = 0; i < RINGS; i++) {
        ring_free(feeds[i].ring);
        feed_deinit(&feeds[i]);
    }
}

START_TEST(a_record_of_an_impossible_size_is_a_loss_and_no_loop)
{
    CLEANUP(feed_deinit) Feed feed;
    OK(feed_init(&feed, (RingLabel){0}, RING_BYTES));
    ck_assert(feed_raw(&feed, (uint64_t[4]){PERF_RECORD_SAMPLE}, 4 * sizeof(uint64_t)));

    Seen seen = {0};
    drain(&feed.ring, 1, UINT64_MAX, &seen);
    ck_assert_uint_eq(seen.samples, 0);
    ck_assert_uint_eq(ring_take_lost(feed.ring), 1);
    ck_assert_uint_eq(ring_take_lost(feed.ring), 0);
    ring_free(feed.ring);
}

START_TEST(a_sample_cannot_point_beyond_its_record)
{
    uint64_t record[] = {
        (uint64_t)48 << 48 | PERF_RECORD_SAMPLE, 0x1000, 1, 5, UINT64_MAX / 8 + 2, 0};
    RecordLayout layout = {.sample_type = RECORD_BASE_FIELDS | PERF_SAMPLE_CALLCHAIN};
    struct perf_event_header *header = (void *)record;
    Sample sample;
    ck_assert_int_eq(record_decode_sample(header, &layout, &sample), -EBADMSG);
    record[4] = 1;
    OK(record_decode_sample(header, &layout, &sample));
}

UNIT_TESTS(records_come_whole_and_in_order_up_to_the_horizon,
           a_record_of_an_impossible_size_is_a_loss_and_no_loop,
           a_sample_cannot_point_beyond_its_record)
