/* Any call frame program and any code, in a file or from a JIT, give well-formed rules. */
#include "fuzz.h"
#include "symbolizer/cfi/image.h"
#include "symbolizer/cfi/jit-rules.h"

/* libdw makes room for any register number. In the symbolizer, its memory limit refuses that. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

/* A byte for the machine and the address, one for the program's length, the program, the code. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    Bytes program = {data + 2, MIN(data[1], size - 2)};
    Bytes code = {data + 2 + program.size, size - 2 - program.size};
    CLEANUP(image_freep)
    Image *image = image_new(data[0] % 2 ? EM_AARCH64 : EM_X86_64, code, program);

    UnwindRow row = cfi_find_row(image_cfi(image), IMAGE_CODE_ADDRESS + data[0] / 2, size % 2);
    UnwindRule in_jit = find_jit_rule(data[0] % 2 ? &unwind_abi_arm64 : &unwind_abi_x86_64, code,
                                      data[0] / 2, size % 2);
    CLEANUP(dumped_code_deinit)
    DumpedCode dumped = {.runtime_address = IMAGE_CODE_ADDRESS,
                         .code = cursor_of(code.data, code.size),
                         .eh_frame = cursor_of(program.data, program.size)};
    Code memory = {0}; /* of a process that has ended */
    UnwindRule in_dump = jit_rules_find(&memory, &dumped, &unwind_abi_x86_64,
                                        IMAGE_CODE_ADDRESS + data[0] / 2, size % 2);
    if (!unwind_row_is_valid(&row) || !unwind_rule_is_valid(&in_dump) ||
        !unwind_rule_is_valid(&in_jit))
        abort();
    return 0;
}
