/* Linked into a copy of the worker, it makes a file with a section `.fault.KIND` do harm. */
#include "symbolizer/modules/binary.h"

int __real_binary_open(Binary *binary);
int __wrap_binary_open(Binary *binary);

int __wrap_binary_open(Binary *binary)
{
    TRY(__real_binary_open(binary));
    const ElfFile *file = binary_file(binary);
    if (elf_file_find_section(file, ".fault.crash", NULL))
        abort();
    if (elf_file_find_section(file, ".fault.babble", NULL))
        TRY(SYS(write(STDIN_FILENO, "nonsense", strlen("nonsense"))));
    while (elf_file_find_section(file, ".fault.sleep", NULL))
        sleep(UINT16_MAX);
    while (elf_file_find_section(file, ".fault.spin", NULL))
        continue;
    return 0;
}
