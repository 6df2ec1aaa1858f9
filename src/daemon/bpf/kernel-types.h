/*
 * The part of the kernel's BTF that our programs need, much as `bpftool gen min_core_btf` makes it.
 *
 * For each program libbpf would parse all of the kernel's BTF, and search its 100,000 types once
 * for each struct that the program reads. That is most of the time that loading takes.
 */
#pragma once

#include <bpf/btf.h>

/*
 * Adds to `out` the structs, unions and enums of `kernel` whose names are in `wanted`, and the
 * types that they hold by value. Typedefs are resolved, and all pointers are to void.
 */
int kernel_types_select(const struct btf *kernel, const struct btf *wanted, struct btf *out);
