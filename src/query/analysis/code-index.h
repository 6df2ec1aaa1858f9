/*
 * Gives the functions, lines or modules of many profiles one numbering, so that their samples can
 * be added up without keeping the profiles. All zeros but `grain` is an empty index.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/profile/profile.h"

typedef enum Grain {
    GRAIN_FUNCTION, /* of one build; its inlined copies count with it */
    GRAIN_LINE,
    GRAIN_MODULE,
    GRAIN_NAME, /* a function and the compiler's clones of it, in any build of one module */
} Grain;

/* Known by its build ID or, without one, by its path. */
typedef struct CodeModule {
    StringId path, build_id;
    bool has_namesake; /* another has the same file name */
} CodeModule;

typedef struct CodeUnit {
    uint32_t module; /* under GRAIN_NAME, the last build in which it was met */
    StringId name, linkage_name, file;
    uint32_t line;
    bool inlined; /* wherever it was met */
} CodeUnit;

/* A location's units, innermost first, within `CodeIndex.expansions`. */
typedef struct Expansion {
    uint32_t first, count;
} Expansion;

typedef struct CodeIndex {
    Grain grain;
    Strings strings;
    VEC(CodeModule) modules;
    VEC(CodeUnit) units;
    Index module_index, unit_index;

    /* What is known of the current profile so far, by its own positions. */
    const Profile *profile;
    U32Vec known_strings, known_modules, known_symbols; /* plus one */
    VEC(Expansion) known_locations;
    U32Vec expansions;
} CodeIndex;

void code_index_deinit(CodeIndex *index);

/* Makes a profile the current one. It must stay until the next. Returns 0 or -ENOMEM. */
int code_index_begin(CodeIndex *index, const Profile *profile);

/* The number of one of its modules, or -ENOMEM. */
int code_index_module(CodeIndex *index, uint32_t module);

/* Replaces `out` with the units of one of its stacks, innermost first. Returns 0 or -ENOMEM. */
int code_index_expand(CodeIndex *index, uint32_t stack, U32Vec *out);

static inline const char *code_index_text(const CodeIndex *index, StringId id)
{
    return strings_get(&index->strings, id);
}

/* Appends a module's file name, and the start of its build ID if another has that name too. */
void code_index_name_module(const CodeIndex *index, uint32_t module, Buffer *out);

/* Whether a function is the one that a person asked for: with or without parameters, or a clone. */
bool function_is_called(const char *name, const char *linkage_name, const char *wanted);

/* Says that no sample is in `wanted`, suggests names like it, and returns -ENOENT. */
int code_index_complain(const CodeIndex *index, const char *wanted, Error *error);
