#include "daemon/symbolization/answer.h"
#include "common/profile/catalog-codec.h"
#include "support/unit.h"

/* Reads an answer of one location, to a request of `count` offsets. */
static int judge(PinnedKind kind, size_t count, const char *module, uint64_t address,
                 uint64_t offset)
{
    CLEANUP(catalog_deinit) Catalog theirs = {0};
    Symbol symbol = {.resolved = true, .address = address, .size = 16};
    symbol.module = OK(catalog_add_module(&theirs, module, NULL));
    symbol.name = OK(strings_add(&theirs.strings, "hot"));
    Location location = {.symbol = OK(catalog_add_symbol(&theirs, &symbol)), .offset = offset};

    CLEANUP(buffer_deinit) Buffer answer = {0};
    CLEANUP(catalog_encoder_deinit) CatalogEncoder encoder = {.catalog = &theirs};
    int ordinal = OK(catalog_encode_location(
        &encoder, OK(catalog_add_location(&theirs, &location, NULL)), &answer));
    TLV_PUT_NUMBERS(&answer, ANSWER_LOCATION, ordinal);

    CLEANUP(catalog_deinit) Catalog ours = {0};
    uint32_t locations[2];
    return answer_read_locations(
        &answer, &(SymbolizerRequest){.id.kind = kind, .module = "/app", .count = count}, &ours,
        locations);
}

START_TEST(an_answer_must_fit_its_request)
{
    OK(judge(PINNED_ELF, 1, "/app", 0x1000, 15));
    ck_assert_int_eq(judge(PINNED_ELF, 1, "/app", 0x1000, 16), -EBADMSG);
    ck_assert_int_eq(judge(PINNED_ELF, 1, "/other", 0x1000, 0), -EBADMSG);
    ck_assert_int_eq(judge(PINNED_JIT, 1, "[java]", 0, 0), -EBADMSG);
    ck_assert_int_eq(judge(PINNED_ELF, 0, "/app", 0x1000, 0), -EBADMSG);
    ck_assert_int_eq(judge(PINNED_ELF, 2, "/app", 0x1000, 0), -EBADMSG);
}
END_TEST

START_TEST(no_runtime_address_of_the_kernel_passes)
{
    OK(judge(PINNED_KERNEL, 1, "[xfs]", 0x1000, 0));
    ck_assert_int_eq(judge(PINNED_KERNEL, 1, "[xfs]", 0xffffffffc0001000, 0), -EBADMSG);
    ck_assert_int_eq(judge(PINNED_KERNEL, 1, "/app", 0x1000, 0), -EBADMSG);
}
END_TEST

START_TEST(a_refused_plan_has_a_reason_that_is_safe_to_show)
{
    CLEANUP(buffer_deinit) Buffer answer = {0};
    buffer_put_number(&answer, EINVAL);
    message_put_text(&answer, "version 9\x1b[2J");
    WalkPlan plan;
    Error error = {0};
    ck_assert_int_eq(answer_read_plan(&answer, &plan, &error), -ENOTSUP);
    ck_assert_str_eq(error.text, "version 9");

    buffer_truncate(&answer, 0);
    buffer_put_number(&answer, EMFILE);
    message_put_text(&answer, "too many open files");
    ck_assert_int_eq(answer_read_plan(&answer, &plan, &error), -EMFILE);

    buffer_truncate(&answer, 0);
    BUFFER_PUT_NUMBERS(&answer, 0, WALK_KIND_PYTHON);
    ck_assert_int_eq(answer_read_plan(&answer, &plan, &error), -EBADMSG);
}
END_TEST

START_TEST(a_problem_must_be_one_that_a_symbolizer_can_find)
{
    for (int problem = 0; problem <= PROBLEM_COUNT; problem++) {
        CLEANUP(buffer_deinit) Buffer body = {0};
        buffer_put_number(&body, problem);
        ck_assert_int_eq(answer_read_problem(&body),
                         problem < PROBLEM_NOT_ELF ? problem : -EBADMSG);
    }
}
END_TEST

UNIT_TESTS(a_refused_plan_has_a_reason_that_is_safe_to_show,
           a_problem_must_be_one_that_a_symbolizer_can_find, an_answer_must_fit_its_request,
           no_runtime_address_of_the_kernel_passes)
