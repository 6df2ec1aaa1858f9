/* The names and figures of a diff's rows, as its text and its JSON share them. */
#pragma once

#include "cli/output/group.h"
#include "query/analysis/diff.h"

typedef struct DiffView {
    const Diff *diff;
    size_t limit; /* of rows; 0 for all */
    bool with_noise;
} DiffView;

bool diff_is_of_waiting(const Diff *diff);
bool diff_is_of_groups(const Diff *diff);
bool diff_knows_noise(const Diff *diff);
bool diff_knows_callers(const Diff *diff);
bool diff_knows_modules(const Diff *diff);
GroupView diff_groups(const Diff *diff);

/* What the weights count, where they are not time. */
const char *diff_unit(const Diff *diff);

/* Nanoseconds become seconds, and so nanoseconds a second become cores or threads. */
double diff_in_units(const Diff *diff, double rate);

/* Enough to give the larger total four digits. */
int diff_decimals(const Diff *diff);

const char *diff_text(const Diff *diff, StringId id);
const CodeKey *row_key(const Diff *diff, const Verdict *verdict, size_t position);
const char *row_function(const Diff *diff, const Verdict *verdict);
const char *row_module(const Diff *diff, const Verdict *verdict, size_t position);
bool row_is_inlined(const Diff *diff, const Verdict *verdict);

/* The verdicts that the limit leaves, in their order. Smaller rises do not crowd out falls. */
int rows_choose(const DiffView *view, const VerdictList *all, VerdictList *out);

const CodeKey *diff_key(const Diff *diff, uint32_t position);

/* Replaces `out` with the keys of a path, from its root down. */
int row_path_keys(const Diff *diff, uint32_t path, U32Vec *out);

/* Appends the name of the row that rose most, which must be there. */
void diff_name_gate_row(const Diff *diff, Buffer *out);
