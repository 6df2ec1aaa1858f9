#include "daemon/processes/maps.h"
#include "support/unit.h"

enum { PAGES = 64, FILE_COUNT = 3 };

typedef struct Page {
    bool mapped;
    File *file;
    uint64_t offset;
} Page;

static void check_against(Maps *maps, const Page *pages)
{
    for (uint64_t page = 0; page < PAGES; page++) {
        const Mapping *mapping = maps_find(maps, page);
        ck_assert_int_eq(mapping != NULL, pages[page].mapped);
        if (!mapping)
            continue;
        ck_assert_ptr_eq(mapping->file, pages[page].file);
        if (mapping->file)
            ck_assert_uint_eq(mapping->file_offset + page - mapping->start, pages[page].offset);
    }
}

START_TEST(maps_agree_with_a_page_table_and_copies_stay_as_they_were)
{
    CLEANUP(files_deinit) Files files = {.max_bytes = MIB};
    File *choices[FILE_COUNT + 1] = {0};
    for (int i = 0; i < FILE_COUNT; i++)
        choices[i] = files_add(&files, FILE_MAPPED, "/lib", 0);

    Random random = random_seeded();
    Maps *maps = NULL;
    Page pages[PAGES] = {0};
    for (int step = 0; step < 1000; step++) {
        Maps *copy = step % 3 == 0 ? maps_ref(maps) : NULL;
        Page copied[PAGES];
        memcpy(copied, pages, sizeof(pages));

        Mapping mapping = {.start = random_below(&random, PAGES - 12),
                           .file_offset = random_below(&random, 100)};
        mapping.end = mapping.start + 1 + random_below(&random, 12);
        mapping.file = choices[random_below(&random, FILE_COUNT + 1)];
        bool inserts = random_below(&random, 4) > 0;
        if (inserts)
            maps_insert(&maps, &files, &mapping);
        else
            maps_remove(&maps, &files, mapping.start, mapping.end);
        for (uint64_t page = mapping.start; page < mapping.end; page++)
            pages[page] = (Page){inserts, mapping.file, mapping.file_offset + page - mapping.start};

        check_against(maps, pages);
        if (copy)
            check_against(copy, copied);
        maps_unref(copy, &files);
    }
    maps_unref(maps, &files);
    for (int i = 0; i < FILE_COUNT; i++)
        ck_assert_uint_eq(choices[i]->references, 1);
}

START_TEST(a_jit_that_maps_page_by_page_takes_one_mapping)
{
    Files files = {.max_bytes = MIB};
    Maps *maps = NULL;
    for (uint64_t page = 0; page < 2 * MAPPINGS_MAX; page++)
        maps_insert(&maps, &files, &(Mapping){.start = page, .end = page + 1});
    ck_assert_uint_eq(maps->count, 1);
    maps_unref(maps, &files);
}

START_TEST(without_room_nothing_outdated_is_kept)
{
    CLEANUP(files_deinit) Files files = {.max_bytes = MIB};
    Maps *maps = NULL;
    maps_insert(&maps, &files,
                &(Mapping){.end = 10, .file = files_add(&files, FILE_MAPPED, "/old", 0)});
    Maps *parent = maps_ref(maps);

    files.max_bytes = 0;
    maps_insert(&maps, &files,
                &(Mapping){.end = 10, .file = files_add(&files, FILE_MAPPED, "/new", 0)});
    ck_assert_ptr_null(maps_find(maps, 5));
    ck_assert_str_eq(maps_find(parent, 5)->file->name, "/old");
    maps_unref(parent, &files);
}

UNIT_TESTS(maps_agree_with_a_page_table_and_copies_stay_as_they_were,
           a_jit_that_maps_page_by_page_takes_one_mapping, without_room_nothing_outdated_is_kept)
