#include "daemon/bpf/kernel-types.h"

#include <stdio.h>

#include "support/unit.h"

static const struct btf_type *resolved(const struct btf *btf, uint32_t id)
{
    return btf__type_by_id(btf, OK(btf__resolve_type(btf, id)));
}

static void expect_same_layout(const struct btf *a, uint32_t a_id, const struct btf *b,
                               uint32_t b_id)
{
    const struct btf_type *x = resolved(a, a_id), *y = resolved(b, b_id);
    ck_assert_int_eq(btf_kind(x), btf_kind(y));
    ck_assert_int_eq(btf__resolve_size(a, a_id), btf__resolve_size(b, b_id));
    ck_assert_int_eq(btf_vlen(x), btf_vlen(y));
    if (btf_is_array(x))
        expect_same_layout(a, btf_array(x)->type, b, btf_array(y)->type);
    for (uint32_t i = 0; btf_is_composite(x) && i < btf_vlen(x); i++) {
        ck_assert_str_eq(btf__name_by_offset(a, btf_members(x)[i].name_off),
                         btf__name_by_offset(b, btf_members(y)[i].name_off));
        ck_assert_uint_eq(btf_member_bit_offset(x, i), btf_member_bit_offset(y, i));
        ck_assert_uint_eq(btf_member_bitfield_size(x, i), btf_member_bitfield_size(y, i));
        expect_same_layout(a, btf_members(x)[i].type, b, btf_members(y)[i].type);
    }
}

START_TEST(a_selected_struct_keeps_the_kernels_layout_and_others_are_left_out)
{
    struct btf *kernel = btf__parse_raw("/sys/kernel/btf/vmlinux");
    if (!kernel) {
        puts("skipped: the kernel has no BTF");
        return;
    }
    struct btf *wanted = btf__new_empty(), *selected = btf__new_empty();
    OK(btf__add_struct(wanted, "task_struct___old", 0));
    OK(kernel_types_select(kernel, wanted, selected));

    expect_same_layout(kernel, OK(btf__find_by_name_kind(kernel, "task_struct", BTF_KIND_STRUCT)),
                       selected,
                       OK(btf__find_by_name_kind(selected, "task_struct", BTF_KIND_STRUCT)));
    ck_assert_int_eq(btf__find_by_name(selected, "mm_struct"), -ENOENT);
    btf__free(selected);
    btf__free(wanted);
    btf__free(kernel);
}
END_TEST

UNIT_TESTS(a_selected_struct_keeps_the_kernels_layout_and_others_are_left_out)
