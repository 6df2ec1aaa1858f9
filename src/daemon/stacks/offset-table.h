/*
 * Every module offset that a recording has seen in a stack, with its unwind rule and its location
 * once the symbolizer has given them. An offset is known by its id, a position in this table.
 *
 * The table outlives windows, so a warm recording seldom needs the symbolizer. It only grows. To
 * bound it, a new window now and then starts a new table with the rules that are in use, and the
 * old one goes with its last reference.
 */
#pragma once

#include "common/profile/catalog.h"
#include "common/runtime/script-frame.h"
#include "common/unwind/rule.h"

#define NO_LOCATION UINT32_MAX

/* The ids of the placeholders, which are in every table and have no file. */
enum { OFFSET_UNMAPPED, OFFSET_EXCLUDED, OFFSET_OVERFLOW, OFFSET_NO_STACK, OFFSET_PLACEHOLDERS };

typedef struct OffsetKey {
    uint64_t offset; /* in the file, or a runtime address in JIT code and the kernel, or a position
                        in `script_keys` */
    uint32_t file;   /* a File's id */
    uint32_t jit_stamp; /* a JitStamp, as a JIT reuses addresses. Other code has 0. */
} OffsetKey;

typedef struct ModuleOffset {
    OffsetKey key;
    UnwindRule rule;
    uint32_t location;                           /* in the catalog, or NO_LOCATION */
    uint32_t last_caller : 30;                   /* the id of its caller in the last stack */
    bool name_requested : 1, rule_requested : 1; /* it is queued, or with the symbolizer */
} ModuleOffset;

/* Part of a file in which one unwind rule holds. Most new offsets lie in a known range. */
typedef struct UnwindRange {
    uint64_t first_offset;
    uint32_t size_bytes;
    uint32_t file;
    UnwindRule rule;
} UnwindRange;

typedef struct OffsetTable {
    _Atomic unsigned references;
    VEC(ModuleOffset) all;
    Index index;
    Catalog catalog;
    size_t catalog_flushed_bytes; /* its size at the last flush */
    size_t catalog_max_bytes;     /* from this size on it takes no names and no code */
    bool has_refused;             /* some of those */

    VEC(UnwindRange) ranges;
    Index range_index; /* a range is indexed under every block of its file that it touches */

    VEC(ScriptKey) script_keys;
    Index script_index; /* of ids */

    U32Vec want_name, want_rule, want_code; /* the ids that are queued for the symbolizer */
    U32Vec want_script;                     /* taken from `want_name`, as a runtime names them */
    size_t native_names;                    /* the first so many in `want_name` are no such */
    VEC(bool) code_requested;               /* by symbol, so that code is read once */
    unsigned code_requests;                 /* under way */
} OffsetTable;

int offset_table_new(OffsetTable **out);
OffsetTable *offset_table_ref(OffsetTable *table);
void offset_table_unref(OffsetTable *table); /* takes NULL */
size_t offset_table_bytes(const OffsetTable *table);

DEFINE_CLEANUP(OffsetTable, offset_table_unref)

/* Whether the catalog may take another name or some code. If not, the table `has_refused`. */
bool offset_table_admit(OffsetTable *table);

static inline bool offset_table_has_key(const OffsetTable *table, uint32_t id, OffsetKey key)
{
    const OffsetKey *known = &table->all.items[id].key;
    return known->offset == key.offset && known->file == key.file &&
           known->jit_stamp == key.jit_stamp;
}

/* Returns the id of `key`. A new key is added with `may_add`, and gives -ENOMEM without. */
int offset_table_intern(OffsetTable *table, OffsetKey key, bool may_add);

/* The same for a frame in a FILE_SCRIPTS. */
int offset_table_intern_script(OffsetTable *table, uint32_t file, const ScriptKey *key,
                               bool may_add);

/* NULL while the offset has no location. */
const Symbol *offset_table_symbol(const OffsetTable *table, uint32_t id);

/* Gives an offset its rule, and remembers the range in which the rule holds. */
void offset_table_set_rule(OffsetTable *table, uint32_t id, const UnwindRow *row);

/* Adds another table's offset with its rule and range, unless a debug file could improve on it. */
int offset_table_copy_rule(OffsetTable *table, const OffsetTable *from, uint32_t from_id);

/* The offset's own rule, or that of a range around it. It is UNWIND_PENDING if there is neither. */
const UnwindRule *offset_table_find_rule(OffsetTable *table, uint32_t id);

/* These queue an id, unless it has been answered or requested. Without memory they do nothing. */
void offset_table_want_name(OffsetTable *table, uint32_t id);
void offset_table_want_code(OffsetTable *table, uint32_t id);

/*
 * Likewise, but even if it has a rule. `in_call` has the symbolizer check that a call ends there.
 */
void offset_table_want_rule(OffsetTable *table, uint32_t id, bool in_call);
