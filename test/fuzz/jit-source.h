/* A perf map or a jitdump file gives the same names whether it is read at once or as it grows. */
#pragma once

#include "fuzz.h"
#include "memory-file.h"
#include "symbolizer/modules/jit.h"

enum { ADDRESS_COUNT = 128, STRIDE_BYTES = 0x21, PIECES = 3 };

static void name_after_reading(JitSource source, const uint8_t *data, size_t size, size_t pieces,
                               Catalog *catalog, uint32_t *out_locations)
{
    uint64_t addresses[ADDRESS_COUNT];
    JitTime times[ADDRESS_COUNT];
    for (size_t i = 0; i < ADDRESS_COUNT; i++) {
        addresses[i] = i % 8 == 7 ? UINT64_MAX - i : i * STRIDE_BYTES;
        uint64_t time_ns = i % 2 || !jit_source_is_dump(source) ? INT64_MAX : i;
        times[i] = (JitTime){.from_ns = time_ns, .to_ns = time_ns};
    }

    AUTO_CLOSE int fd = memory_file(data, 0);
    CLEANUP(jit_freep) Jit *jit = NULL;
    if (jit_new(&jit) < 0)
        abort();
    for (size_t piece = 1; piece <= pieces; piece++)
        if (io_pwrite_all(fd, data, size * piece / pieces, 0) < 0 ||
            jit_update(jit, source, dup(fd), &(JitHistory){0}) < 0)
            abort();
    if (jit_symbolize(jit, addresses, times, ADDRESS_COUNT, catalog, out_locations) < 0)
        abort();
}

static int fuzz_jit_source(JitSource source, const uint8_t *data, size_t size)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t at_once[ADDRESS_COUNT], in_pieces[ADDRESS_COUNT];
    name_after_reading(source, data, size, 1, &catalog, at_once);
    name_after_reading(source, data, size, PIECES, &catalog, in_pieces);
    if (memcmp(at_once, in_pieces, sizeof(at_once)) != 0)
        abort();
    return 0;
}
