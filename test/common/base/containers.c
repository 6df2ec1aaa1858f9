#include "common/base/cursor.h"
#include "common/base/map.h"
#include "common/base/sort.h"
#include "common/base/text.h"
#include "common/base/tlv.h"
#include "support/unit.h"

START_TEST(a_map_agrees_with_an_array)
{
    enum { KEYS = 300 };
    char *model[KEYS] = {0};
    char values[KEYS];
    CLEANUP(map_deinit) Map map = {0};
    Random random = random_seeded();

    for (int step = 0; step < 20000; step++) {
        uint64_t key = random_below(&random, KEYS);
        if (random_below(&random, 2)) {
            model[key] = &values[random_below(&random, KEYS)];
            OK(map_put(&map, key << 40, model[key]));
        } else {
            ck_assert_ptr_eq(map_remove(&map, key << 40), TAKE(model[key]));
        }
        key = random_below(&random, KEYS);
        ck_assert_ptr_eq(map_get(&map, key << 40), model[key]);
    }
}

START_TEST(a_map_can_be_emptied_while_it_is_visited)
{
    uint64_t keys[100];
    CLEANUP(map_deinit) Map map = {0};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        keys[i] = i;
        OK(map_put(&map, i, &keys[i]));
    }
    uint64_t sum = 0;
    MAP_FOREACH (uint64_t, key, &map)
        sum += *(uint64_t *)map_remove(&map, *key);
    ck_assert_uint_eq(sum, 4950);
    ck_assert_uint_eq(map.entries.count, 0);
}

START_TEST(an_index_keeps_colliding_positions_through_removals)
{
    CLEANUP(index_deinit) Index index = {0};
    for (size_t position = 0; position < 10; position++)
        OK(index_add(&index, 15, position));
    index_remove(&index, 15, 0);
    index_remove(&index, 15, 4);

    unsigned seen = 0;
    INDEX_FOREACH (position, &index, 15)
        seen |= 1U << position;
    ck_assert_uint_eq(seen, 0x3ee);
}

START_TEST(an_array_refuses_a_size_that_overflows)
{
    AUTO_VEC U64Vec numbers = {0};
    OK(VEC_PUSH(&numbers, 7));
    ck_assert_int_eq(VEC_RESERVE(&numbers, SIZE_MAX), -ENOMEM);
    OK(VEC_EXTEND(&numbers, 3));
    ck_assert_int_eq(memcmp(numbers.items, (uint64_t[]){7, 0, 0}, 3 * sizeof(uint64_t)), 0);
}

START_TEST(a_cursor_reads_what_a_buffer_wrote)
{
    CLEANUP(buffer_deinit) Buffer buffer = {0};
    BUFFER_PUT_NUMBERS(&buffer, 0, 127, 128, UINT64_MAX);
    buffer_put_text(&buffer, "hot");

    Cursor in = cursor_of(buffer.data, buffer.size);
    ck_assert_uint_eq(cursor_number(&in, 0), 0);
    ck_assert_uint_eq(cursor_number32(&in), 127);
    ck_assert_uint_eq(cursor_number32(&in), 128);
    ck_assert_uint_eq(cursor_number(&in, UINT64_MAX), UINT64_MAX);
    ck_assert_mem_eq(cursor_blob(&in).next, "hot", 3);
    OK(cursor_status(&in));
    ck_assert_uint_eq(cursor_u32(&in), 0);
    ck_assert_int_eq(cursor_status(&in), -EBADMSG);
}

START_TEST(a_record_of_any_length_reads_back)
{
    static const size_t lengths[] = {0, 1, 127, 128, 16383, 16384};
    CLEANUP(buffer_deinit) Buffer buffer = {0};
    for (uint32_t i = 0; i < ARRAY_LEN(lengths); i++) {
        size_t start = tlv_begin(&buffer, i);
        for (size_t byte = 0; byte < lengths[i]; byte++)
            buffer_append_byte(&buffer, (uint8_t)byte);
        tlv_end(&buffer, start);
    }

    Cursor in = cursor_of(buffer.data, buffer.size), fields;
    for (uint32_t i = 0; i < ARRAY_LEN(lengths); i++) {
        ck_assert_int_eq(tlv_read(&in, &fields), i);
        ck_assert_uint_eq(fields.left, lengths[i]);
        for (size_t byte = 0; byte < lengths[i]; byte++)
            ck_assert_uint_eq(fields.next[byte], (uint8_t)byte);
    }
    ck_assert_int_eq(tlv_read(&in, &fields), -EBADMSG);
}

START_TEST(a_failed_buffer_takes_no_more_until_it_is_truncated)
{
    CLEANUP(buffer_deinit) Buffer buffer = {0};
    buffer_printf(&buffer, "%300s", "kept");
    ck_assert_ptr_null(buffer_extend(&buffer, SIZE_MAX - 1));
    buffer_append_text(&buffer, "dropped");
    ck_assert_int_eq(buffer_status(&buffer), -ENOMEM);

    buffer_truncate(&buffer, buffer.size);
    buffer_consume(&buffer, 296);
    buffer_append_byte(&buffer, '!');
    ck_assert_str_eq(buffer_text(&buffer), "kept!");
}

static int compare_keyed(const void *left, const void *right)
{
    const Keyed *a = left, *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->value, b->value);
}

START_TEST(the_radix_sort_agrees_with_qsort_and_is_stable)
{
    Random random = random_seeded();
    for (int round = 0; round < 300; round++) {
        Keyed items[200], expected[ARRAY_LEN(items)];
        size_t count = random_below(&random, ARRAY_LEN(items));
        uint64_t varying_bits = UINT64_MAX;
        for (int i = 0; i < round % 6; i++)
            varying_bits &= random_next(&random);
        for (size_t i = 0; i < count; i++)
            items[i] = expected[i] = (Keyed){random_next(&random) & varying_bits, i};

        qsort(expected, count, sizeof(*expected), compare_keyed);
        OK(sort_keyed_alone(items, count));
        ck_assert_mem_eq(items, expected, count * sizeof(*items));
    }
}

UNIT_TESTS(the_radix_sort_agrees_with_qsort_and_is_stable, a_map_agrees_with_an_array,
           a_map_can_be_emptied_while_it_is_visited,
           an_index_keeps_colliding_positions_through_removals,
           an_array_refuses_a_size_that_overflows, a_cursor_reads_what_a_buffer_wrote,
           a_record_of_any_length_reads_back, a_failed_buffer_takes_no_more_until_it_is_truncated)
