/*
 * The functions of the kernel, its modules and its BPF programs, from kallsyms. Their addresses in
 * a catalog count from the start of their module's text, or of the program.
 */
#pragma once

#include "common/profile/catalog.h"
#include "symbolizer/base/finder.h"

#define KERNEL_TEXT_START "_stext"

typedef struct Kernel Kernel;

/* Fails with -EPERM if the kernel hides its addresses. `finder` must outlive the result. */
int kernel_read(Kernel **out, const Finder *finder);

/*
 * The same by way of the cache on disk, under the `fingerprint` of this boot and its modules. With
 * a table from there, kallsyms is read only for an address that may be in a BPF program.
 */
int kernel_open(Kernel **out, const Finder *finder, uint64_t fingerprint);

void kernel_release_pages(const Kernel *kernel);
void kernel_free(Kernel *kernel);
DEFINE_CLEANUP(Kernel, kernel_free)

/* Adds a location for each address, named or not. It may fail as kernel_read() does. */
int kernel_symbolize(Kernel *kernel, const uint64_t *runtime_addresses, size_t count,
                     Catalog *catalog, uint32_t *out_locations);
