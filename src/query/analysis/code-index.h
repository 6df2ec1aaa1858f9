/*
 * Gives the functions, lines or modules of many profiles one numbering, so that their samples can
 * be added up without keeping the profiles. All zeros but `granularity` is an empty index.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/profile/frames.h"
#include "common/profile/profile.h"

typedef enum Granularity {
    GRANULARITY_FUNCTION, /* of one build; its inlined copies count with it */
    GRANULARITY_LINE,
    GRANULARITY_MODULE,
    GRANULARITY_NAME, /* a function and the compiler's clones of it, in any build of one module */
} Granularity;

/* Known by its build ID or, without one, by its path. */
typedef struct CodeModule {
    StringId path, build_id;
    Language language;
    bool name_is_shared; /* another has the same file name */
} CodeModule;

/*
 * What samples are added up by: a function, a line or a module, as the granularity says. A script's
 * function is known by its whole file too.
 */
typedef struct CodeKey {
    uint32_t module; /* under GRANULARITY_NAME, the last build in which it was met */
    StringId name, linkage_name, file;
    uint32_t line;
    bool inlined;             /* in every stack that holds it */
    bool file_name_is_shared; /* with a script's function of this name in another folder */
} CodeKey;

/* A location's keys, innermost first, within `CodeIndex.expanded_keys`. */
typedef struct KeyRange {
    uint32_t first, count;
} KeyRange;

typedef struct CodeIndex {
    Granularity granularity;
    Strings strings;
    VEC(CodeModule) modules;
    VEC(CodeKey) keys;
    Index module_index, key_index;

    /* Caches, indexed by positions in the current profile. */
    const Profile *profile;
    U32Vec known_strings, known_modules, known_symbols; /* our positions plus one, or 0 */
    VEC(KeyRange) known_locations;
    U32Vec expanded_keys;
} CodeIndex;

void code_index_deinit(CodeIndex *index);

/* Makes a profile the current one. It must stay until the next. Returns 0 or -ENOMEM. */
int code_index_begin(CodeIndex *index, const Profile *profile);

/* The index's number for one of its strings or modules, or -ENOMEM. */
int code_index_string(CodeIndex *index, StringId id);
int code_index_module(CodeIndex *index, uint32_t module);

/* Replaces `out` with the keys of one of its stacks, innermost first. Returns 0 or -ENOMEM. */
int code_index_expand(CodeIndex *index, uint32_t stack, U32Vec *out);

/* Where an entry's own function stands among its stack's keys; see own-frame.h. */
size_t code_index_own_position(const CodeIndex *index, const ProfileEntry *entry);

/* The key of one of its frames, or -ENOMEM. */
int code_index_key_of(CodeIndex *index, const Frame *frame);

/* The key of the innermost function at one of its locations, or -ENOMEM. */
int code_index_key_at(CodeIndex *index, uint32_t location);

static inline const char *code_index_text(const CodeIndex *index, StringId id)
{
    return strings_get(&index->strings, id);
}

/* Appends a module's file name, and the start of its build ID if another has that name too. */
void code_index_name_module(const CodeIndex *index, uint32_t module, Buffer *out);

static inline Language code_index_language(const CodeIndex *index, const CodeKey *key)
{
    return index->modules.items[key->module].language;
}

/* As much of the file of a script's function as tells it from its namesakes; else "". */
const char *code_index_script_file(const CodeIndex *index, const CodeKey *key);

/* Says that no sample is in `wanted`, suggests names like it, and returns -ENOENT. */
int code_index_no_such_function(const CodeIndex *index, const char *wanted, Error *error);

/* False where none of the profiles names a module. `lacks` is what any of them lacks. */
bool code_index_knows_modules(const CodeIndex *index, Lacks lacks);
