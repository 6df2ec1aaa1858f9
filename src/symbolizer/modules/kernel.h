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
void kernel_free(Kernel *kernel);
DEFINE_CLEANUP(Kernel, kernel_free)

/* Adds a location for each address, named or not. Returns 0 or -ENOMEM. */
int kernel_symbolize(Kernel *kernel, const uint64_t *runtime_addresses, size_t count,
                     Catalog *catalog, uint32_t *out_locations);
