/*
 * Properties that hold for any profile. test/system/exporting reads the formats with other tools.
 */
#include <stdio.h>

#include "export/formats/call-tree.h"
#include "export/formats/folded.h"
#include "export/formats/opreport-cells.h"
#include "export/formats/redact.h"
#include "support/unit.h"

enum { ROUNDS = 100, LOCATIONS = 12, THREADS = 5, DEPTH_MAX = 6, ENTRIES_MAX = 40 };

/* Names and paths are few, so that they repeat, and meet once their folders are gone. */
static StringId random_text(Profile *profile, Random *random)
{
    char text[32];
    snprintf(text, sizeof(text), "/secret%d/name%d", (int)random_below(random, 2),
             (int)random_below(random, 3));
    return OK(profile_add_text(profile, text));
}

static uint32_t random_location(Profile *profile, Random *random)
{
    Catalog *catalog = &profile->catalog;
    const char *module = profile_text(profile, random_text(profile, random));
    Symbol symbol = {.module = OK(catalog_add_module(catalog, module, "")), .resolved = true};
    symbol.name = random_text(profile, random);
    symbol.file = random_text(profile, random);
    Inlined inlined = {random_text(profile, random), random_text(profile, random), 1};
    Location location = {.symbol = OK(catalog_add_symbol(catalog, &symbol))};
    location.inlined_count = random_below(random, 2);
    return OK(catalog_add_location(catalog, &location, &inlined));
}

static void add_random_entry(Profile *profile, Random *random)
{
    uint32_t locations[DEPTH_MAX];
    size_t depth = 1 + random_below(random, DEPTH_MAX);
    for (size_t i = 0; i < depth; i++)
        locations[i] = random_below(random, profile->catalog.locations.count);
    EntryKey key = {.thread = random_below(random, THREADS), .cpu = (int)random_below(random, 2)};
    key.stack = OK(profile_add_stack(profile, locations, depth, random_below(random, 4) == 0));
    uint64_t samples = 1 + random_below(random, 9);
    OK(profile_add_entry(profile, &key, (Count){samples, samples, 0}));
}

/* Returns the number of samples. */
static uint64_t fill_randomly(Profile *profile, Random *random)
{
    OK(VEC_PUSH(&profile->sources, (Source){.host = random_text(profile, random)}));
    OK(profile_add_event(profile, &(ProfileEvent){.period = 1}));
    for (int i = 0; i < LOCATIONS; i++)
        random_location(profile, random);
    for (uint32_t tid = 0; tid < THREADS; tid++) {
        Process process = {.pid = random_below(random, 2), .exe = random_text(profile, random)};
        Thread thread = {.process = OK(profile_add_process(profile, &process)), .tid = tid};
        OK(profile_add_thread(profile, &thread));
    }
    for (uint64_t left = 1 + random_below(random, ENTRIES_MAX); left > 0; left--)
        add_random_entry(profile, random);

    uint64_t samples = 0;
    VEC_FOREACH (entry, &profile->entries)
        samples += entry->count.samples;
    return samples;
}

static uint64_t folded_samples(const Profile *profile)
{
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    OK(folded_write(profile, &(FoldedOptions){0}, &stream));
    uint64_t samples = 0;
    for (const char *space = buffer_text(&stream.buffer); (space = strchr(space, ' ')); space++)
        samples += strtoull(space, NULL, 10);
    return samples;
}

START_TEST(redaction_keeps_the_samples_and_no_folder)
{
    Random random = random_seeded();
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        CLEANUP(profile_deinit) Profile redacted = {0};
        uint64_t samples = fill_randomly(&profile, &random);
        OK(redact_profile(&profile, &redacted));

        ck_assert_uint_eq(folded_samples(&profile), samples);
        ck_assert_uint_eq(folded_samples(&redacted), samples);
        for (StringId id = 0; id < strings_count(&redacted.catalog.strings); id++)
            ck_assert_ptr_null(strstr(profile_text(&redacted, id), "secret"));
    }
}

START_TEST(a_profile_adds_no_node_to_a_tree_that_holds_it)
{
    Random random = random_seeded();
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        fill_randomly(&profile, &random);
        CLEANUP(call_tree_deinit) CallTree tree = {.identity = round % (TREE_BY_SOURCE + 1)};
        tree.detail = round / (TREE_BY_SOURCE + 1) % (TREE_LINES + 1);
        AUTO_VEC U32Vec first = {0};
        AUTO_VEC U32Vec second = {0};
        OK(call_tree_add(&tree, &profile, &first));
        size_t nodes = tree.nodes.count;
        OK(call_tree_add(&tree, &profile, &second));

        ck_assert_uint_eq(tree.nodes.count, nodes);
        ck_assert_mem_eq(first.items, second.items, profile.entries.count * sizeof(uint32_t));
        for (uint32_t node = 0; node < nodes; node++)
            ck_assert(tree.nodes.items[node].parent + 1 <= node);
    }
}

START_TEST(opreports_cells_hold_each_sample_once_and_each_call_from_both_ends)
{
    Random random = random_seeded();
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        uint64_t samples = fill_randomly(&profile, &random);
        CLEANUP(cells_deinit) Cells cells = {0};
        OK(cells_build(&cells, &profile, round % 2, true));

        uint64_t sums[CELL_OWN + 1] = {0};
        uint64_t previous_group = UINT64_MAX;
        CellRange all = {cells.list.items, cells.list.items + cells.list.count};
        CELLS_FOREACH (run, all, group) {
            uint64_t before = sums[CELL_OWN];
            for (const Cell *cell = run.first; cell < run.end; cell++)
                sums[cell->key.kind] += cell->samples;
            ck_assert_uint_le(sums[CELL_OWN] - before, previous_group);
            previous_group = sums[CELL_OWN] - before;
        }
        ck_assert_uint_eq(sums[CELL_OWN], samples);
        ck_assert_uint_eq(sums[CELL_CALLER], sums[CELL_CALLEE]);
    }
}

UNIT_TESTS(redaction_keeps_the_samples_and_no_folder,
           a_profile_adds_no_node_to_a_tree_that_holds_it,
           opreports_cells_hold_each_sample_once_and_each_call_from_both_ends)
