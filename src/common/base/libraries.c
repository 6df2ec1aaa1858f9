#include "common/base/libraries.h"

#include <link.h>
#include <sys/mman.h>

#include "common/base/macro.h"

/* Code is left alone, as it may hold a debugger's breakpoints. */
static int release_library(struct dl_phdr_info *library, UNUSED size_t size, UNUSED void *context)
{
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = (library->dlpi_addr + segment->p_vaddr + ~page_mask) & page_mask;
        uintptr_t end = (library->dlpi_addr + segment->p_vaddr + segment->p_filesz) & page_mask;
        if (segment->p_type == PT_LOAD && segment->p_flags == PF_R && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

void libraries_release_pages(void)
{
    dl_iterate_phdr(release_library, NULL);
}
