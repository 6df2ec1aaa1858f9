/* The reader of perf maps. */
#include "jit-source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_jit_source(JIT_OWN_MAP, data, size);
}
