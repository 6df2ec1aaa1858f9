/* Opens the BPF programs that are built into the daemon, and says why one does not load. */
#pragma once

#include <bpf/libbpf.h>

#include "common/base/error.h"

/* An object file, as `embed` defines it. */
typedef struct BpfProgram {
    const void *bytes;
    size_t size;
} BpfProgram;

/* Fails, at little cost, if the kernel has no BTF or the daemon lacks the capabilities. */
int bpf_loader_check(Error *error);

/* `query` becomes the section `.rodata.query`. Close `*out` even if this fails. */
int bpf_loader_open(const BpfProgram *program, const void *query, size_t query_bytes,
                    struct bpf_object **out);

/* Returns `r`, the failure of a program that needs that version of Linux. */
int bpf_loader_explain(int r, const char *linux_version, Error *error);
