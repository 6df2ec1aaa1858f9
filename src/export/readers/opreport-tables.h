/*
 * What an `opreport -X` document says. Its counts come before the symbols and details that they
 * refer to, so all are collected before a profile is made of them. All zeros is empty.
 */
#pragma once

#include "export/readers/builder.h"

#define OPREPORT_NONE UINT32_MAX

/* What a count is of. */
typedef struct OpreportClass {
    uint32_t event; /* in the profile */
    int32_t cpu;
    uint64_t period;
} OpreportClass;

typedef struct OpreportCount {
    uint32_t class_id;
    uint64_t samples;
} OpreportCount;

/* A `symbol`, or what a module or a thread counts beyond its symbols. */
typedef struct OpreportUse {
    uint32_t thread, module;            /* in the profile */
    uint32_t symbol_id;                 /* or OPREPORT_NONE */
    uint32_t first_detail, last_detail; /* ids, or OPREPORT_NONE */
    uint32_t first_count, end_count;
    int line; /* of the document */
} OpreportUse;

/* A `symboldata`, whose `id` is OPREPORT_NONE, or a `detaildata`. */
typedef struct OpreportData {
    uint32_t symbol_id, id;
    StringId name, file;
    uint32_t source_line;
    uint32_t first_count, end_count;
    bool used;
    uint64_t address;
} OpreportData;

typedef struct OpreportTables {
    VEC(OpreportClass) classes;
    VEC(OpreportCount) counts;
    VEC(OpreportUse) uses;
    VEC(OpreportData) data;
    Index data_index;
} OpreportTables;

void opreport_tables_deinit(OpreportTables *tables);

/* Returns its position, or -EBADMSG if the ids are taken. */
int opreport_tables_add_data(OpreportTables *tables, const OpreportData *data, Error *error);

/* Adds all the samples to the builder. A message names the line of the symbol at fault. */
int opreport_tables_build(OpreportTables *tables, Builder *builder);
