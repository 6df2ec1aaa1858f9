/* A seed that its reader no longer understands would leave that reader unfuzzed. */
#include <fcntl.h>

#include "common/base/io.h"
#include "image.h"
#include "support/unit.h"

static void assert_prints(const char *path, const char *const *parts)
{
    CLEANUP(buffer_deinit) Buffer image = {0};
    CLEANUP(buffer_deinit) Buffer stacks = {0};
    OK(io_read_file(AT_FDCWD, path, MIB, &image));
    OK(image_print_stacks(cursor_of(image.data, image.size), &stacks, NULL));
    for (const char *rest = buffer_text(&stacks); *parts; parts++) {
        rest = strstr(rest, *parts);
        ck_assert_msg(rest, "%s lacks %s", path, *parts);
    }
}

START_TEST(nodes_seed_has_interpreted_baseline_and_inlined_frames)
{
    static const char *const parts[] = {"park\t[stdin]\t2\t",      "inner\t[stdin]\t3\t0\tinlined",
                                        "optimized\t[stdin]\t5\t", "baseline\t[stdin]\t8\t",
                                        "測る\t[stdin]\t10\t",     NULL};
    assert_prints("fuzz/corpus/runtime/node-20", parts);
}
END_TEST

START_TEST(javas_seeds_have_rules_and_interpreted_and_inlined_frames)
{
    static const char *const parts[] = {"rule\t",
                                        "Seed.park\tSeed.java\t2\t",
                                        "Seed.inner\tSeed.java\t3\t0\tinlined",
                                        "Seed.compiled\tSeed.java\t5\t",
                                        "Seed.main\tSeed.java\t10\t",
                                        NULL};
    assert_prints("fuzz/corpus/runtime/java-17", parts);
    assert_prints("fuzz/corpus/runtime/java-25", parts);
}
END_TEST

UNIT_TESTS(nodes_seed_has_interpreted_baseline_and_inlined_frames,
           javas_seeds_have_rules_and_interpreted_and_inlined_frames)
