/* An annotation beside its source text or its disassembled code. All zeros is an empty listing. */
#pragma once

#include "query/analysis/annotation.h"

typedef struct ListingRow {
    uint64_t position; /* a line's number, or an instruction's offset in its body */
    Cost cost;
    const Hotspot *spot; /* NULL where nothing was sampled */
    StringId text;
    bool after_gap; /* rows before it were left out */
} ListingRow;

typedef struct Listing {
    VEC(ListingRow) rows;
    Strings texts;
    bool has_text;
} Listing;

void listing_deinit(Listing *listing);

/*
 * Lists `count` lines of one file, with a few around each. The text comes from that file or, if
 * `source_dir` is not NULL, from the file under it that shares the longest end of its path.
 */
int listing_of_source(const char *path, const char *source_dir, const Hotspot *spots, size_t count,
                      Listing *listing);

/* Lists `count` offsets of a body, with a few instructions around each or with all of them. */
int listing_of_code(const Body *body, const char *arch, bool whole, const Hotspot *spots,
                    size_t count, Listing *listing);
