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

/* libFuzzer alone has this function, and it alone calls the next. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* A change of length garbles every chunk after it, so most changes stay within a few bytes. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    enum { WINDOW_BYTES = 16, ANYWHERE_ONE_IN = 16 };
    if (size < WINDOW_BYTES || size > max_size || seed % ANYWHERE_ONE_IN == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    size_t word = seed / ANYWHERE_ONE_IN % ((size - WINDOW_BYTES) / sizeof(uint64_t) + 1);
    LLVMFuzzerMutate(data + word * sizeof(uint64_t), WINDOW_BYTES, WINDOW_BYTES);
    return size;
}
