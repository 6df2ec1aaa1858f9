/* Coarsens a stretch's windows, or else its steps of 10 minutes, as a full history of 2 GB would.
 */
#include <stdio.h>

#include "history/store/ageing.h"
#include "history/store/stretch.h"

static int coarsen(const char *path, Error *error)
{
    CLEANUP(stretch_deinit) Stretch stretch = {.path = path_with_suffix(path, "")};
    TRY(database_read_contents(path, &stretch.contents, error));
    Slot slot;
    unsigned level = contents_find_coarsenable(&stretch.contents, LEVEL_WINDOW, &slot)
                         ? LEVEL_WINDOW
                         : LEVEL_TEN_MINUTES;
    size_t stacks_max = ageing_stacks_max(&(Inventory){0}, 2048 * MIB, level + 1);
    while (contents_find_coarsenable(&stretch.contents, level, &slot))
        TRY(stretch_coarsen(&stretch, slot, stacks_max, error));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: %s STRETCH.db\n", argv[0]);
        return EXIT_USAGE;
    }
    Error error = {0};
    int r = coarsen(argv[1], &error);
    if (r < 0)
        fprintf(stderr, "%s: %s\n", argv[0], error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
