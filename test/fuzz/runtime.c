/* Every runtime's reader and walker, on a process that read-runtime has recorded. */
#include "fuzz.h"
#include "symbolizer/runtimes/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_deinit) Buffer stacks = {0};
    Error error;
    image_print_stacks(cursor_of(data, size), &stacks, &error);
    return 0;
}
