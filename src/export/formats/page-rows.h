/* A profile's samples as the page holds them. page/data.js describes rows and marks. */
#pragma once

#include "export/formats/call-tree.h"

typedef struct PageRow {
    uint32_t node, event, process; /* `process` is a position in PageRows.processes */
    Count count;
} PageRow;

typedef enum MarkKind {
    MARK_TIMED, /* its position is one of the profile's seconds */
    MARK_EVEN,  /* its position is a coarse source, over which it is spread */
    MARK_PEAK,  /* its position is a coarse source, in whose busiest second it fell */
    MARK_KINDS,
} MarkKind;

typedef struct Mark {
    uint32_t row, position;
    Count count;
} Mark;

typedef VEC(Mark) MarkList;

typedef struct PageRows {
    VEC(Process) processes; /* one for each program, pid and host */
    VEC(PageRow) rows;
    MarkList marks[MARK_KINDS]; /* by row and position, each pair once */
} PageRows;

void page_rows_deinit(PageRows *page);

/* Fills PageRows that are all zeros, and adds their paths to `tree`. Returns 0 or -ENOMEM. */
int page_rows_build(const Profile *profile, CallTree *tree, PageRows *page);
