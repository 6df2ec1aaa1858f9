#include "query/analysis/code-index.h"

#include "common/base/nearest.h"
#include "common/base/text.h"
#include "common/profile/frames.h"
#include "common/profile/function-name.h"
#include "common/profile/own-frame.h"
#include "query/selection/function-match.h"

void code_index_deinit(CodeIndex *index)
{
    strings_deinit(&index->strings);
    VEC_DEINIT(&index->modules);
    VEC_DEINIT(&index->keys);
    index_deinit(&index->module_index);
    index_deinit(&index->key_index);
    VEC_DEINIT(&index->known_strings);
    VEC_DEINIT(&index->known_modules);
    VEC_DEINIT(&index->known_symbols);
    VEC_DEINIT(&index->known_locations);
    VEC_DEINIT(&index->expanded_keys);
}

int code_index_begin(CodeIndex *index, const Profile *profile)
{
    index->profile = profile;
    index->known_strings.count = index->known_modules.count = index->known_symbols.count = 0;
    index->known_locations.count = index->expanded_keys.count = 0;
    TRY(VEC_EXTEND(&index->known_strings, strings_count(&profile->catalog.strings)));
    TRY(VEC_EXTEND(&index->known_modules, profile->catalog.modules.count));
    TRY(VEC_EXTEND(&index->known_symbols, profile->catalog.symbols.count));
    return VEC_EXTEND(&index->known_locations, profile->catalog.locations.count);
}

int code_index_string(CodeIndex *index, StringId id)
{
    uint32_t *known = &index->known_strings.items[id];
    if (*known == 0)
        *known = (uint32_t)TRY(strings_add(&index->strings, profile_text(index->profile, id))) + 1;
    return (int)*known - 1;
}

static const char *file_name(const CodeIndex *index, StringId path)
{
    return basename(code_index_text(index, path));
}

/* The index holds each module twice: under its identity, and under its file name. */
static int intern_module(CodeIndex *index, CodeModule module)
{
    uint64_t hash = hash_pair(module.build_id, module.build_id ? 0 : module.path);
    INDEX_FOREACH (i, &index->module_index, hash) {
        const CodeModule *known = &index->modules.items[i];
        if (known->build_id == module.build_id && (module.build_id || known->path == module.path))
            return (int)i;
    }
    const char *name = file_name(index, module.path);
    uint64_t name_hash = hash_bytes(name, strlen(name));
    INDEX_FOREACH (i, &index->module_index, name_hash)
        if (text_equal(file_name(index, index->modules.items[i].path), name))
            module.name_is_shared = index->modules.items[i].name_is_shared = true;
    int position = TRY(INDEX_PUSH(&index->module_index, hash, &index->modules, module));
    if (!module.name_is_shared)
        TRY(index_add(&index->module_index, name_hash, (size_t)position));
    return position;
}

int code_index_module(CodeIndex *index, uint32_t module)
{
    uint32_t *known = &index->known_modules.items[module];
    if (*known == 0) {
        const Module *from = &index->profile->catalog.modules.items[module];
        CodeModule copy = {.language = from->language};
        copy.path = TRY(code_index_string(index, from->name));
        copy.build_id = TRY(code_index_string(index, from->build_id));
        *known = (uint32_t)TRY(intern_module(index, copy)) + 1;
    }
    return (int)*known - 1;
}

/* A new version of a library has a new number after its `.so`. */
static bool are_builds_of_one(const CodeIndex *index, uint32_t module, uint32_t other)
{
    const char *a = file_name(index, index->modules.items[module].path);
    const char *b = file_name(index, index->modules.items[other].path);
    const char *version = strstr(a, ".so.");
    return version ? strncmp(a, b, (size_t)(version - a) + strlen(".so.")) == 0 : text_equal(a, b);
}

/* Two static functions may share a name and a module. Only their files tell them apart. */
static bool same_place(const CodeIndex *index, const CodeKey *a, const CodeKey *b)
{
    if (code_index_language(index, a) != LANGUAGE_NONE)
        return a->module == b->module && a->file == b->file && a->line == b->line;
    if (index->granularity == GRANULARITY_NAME)
        return a->module == b->module || are_builds_of_one(index, a->module, b->module);
    if (a->module != b->module || a->line != b->line)
        return false;
    if (a->file == b->file || index->granularity == GRANULARITY_LINE)
        return a->file == b->file;
    return !a->file || !b->file || text_equal(file_name(index, a->file), file_name(index, b->file));
}

/* One file may be spelled in several ways. The choice must not depend on which came first. */
static StringId plainer_file(const CodeIndex *index, StringId a, StringId b)
{
    if (a == b || !a || !b)
        return a ?: b;
    const char *left = code_index_text(index, a);
    const char *right = code_index_text(index, b);
    return (COMPARE(strlen(left), strlen(right)) ?: strcmp(left, right)) < 0 ? a : b;
}

/*
 * `key` lacks its names, and `linkage_name` is the profile's. They are copied only for a new key,
 * as months of sums name each function again and again.
 */
static int intern_key(CodeIndex *index, CodeKey key, const char *name, StringId linkage_name)
{
    uint64_t module = index->granularity == GRANULARITY_NAME ? 0 : key.module;
    uint64_t hash = stable_hash_pair(module << 32 | key.line, hash_bytes(name, strlen(name)));
    bool of_script = code_index_language(index, &key) != LANGUAGE_NONE;
    if (of_script) {
        const char *file = file_name(index, key.file);
        hash = hash_pair(hash, hash_bytes(file, strlen(file)));
    }
    INDEX_FOREACH (i, &index->key_index, hash) {
        CodeKey *known = &index->keys.items[i];
        if (!text_equal(code_index_text(index, known->name), name))
            continue;
        if (!same_place(index, known, &key)) {
            key.file_name_is_shared = known->file_name_is_shared = of_script;
            continue;
        }
        known->module = key.module;
        known->file = plainer_file(index, known->file, key.file);
        known->inlined &= key.inlined;
        if (linkage_name && !known->linkage_name)
            known->linkage_name = TRY(code_index_string(index, linkage_name));
        return (int)i;
    }
    key.name = TRY(strings_add(&index->strings, name));
    key.linkage_name = TRY(code_index_string(index, linkage_name));
    return INDEX_PUSH(&index->key_index, hash, &index->keys, key);
}

/* The name without a clone's suffix. Code without a name is told apart by its module. */
static int import_stem(CodeIndex *index, const Frame *frame, uint32_t module)
{
    const char *name = profile_text(index->profile, frame->name);
    bool of_script = index->modules.items[module].language != LANGUAGE_NONE;
    if (!text_equal(name, NAME_UNKNOWN))
        return strings_add_sized(&index->strings, name,
                                 of_script ? strlen(name) : function_stem_length(name));
    CLEANUP(buffer_deinit) Buffer qualified = {0};
    buffer_printf(&qualified, "%s in %s", name,
                  file_name(index, index->modules.items[module].path));
    TRY(buffer_status(&qualified));
    return strings_add(&index->strings, qualified.data);
}

static int find_key(CodeIndex *index, const Frame *frame)
{
    const Symbol *symbol = &index->profile->catalog.symbols.items[frame->symbol];
    CodeKey key = {0};
    key.module = TRY(code_index_module(index, frame->module));
    if (index->granularity == GRANULARITY_MODULE)
        return intern_key(index, key, "", 0);

    bool by_line = index->granularity == GRANULARITY_LINE;
    key.file =
        TRY(code_index_string(index, frame->inlined || by_line ? frame->file : symbol->file));
    key.line = by_line ? frame->line : 0;
    key.inlined = frame->inlined;
    const char *name = profile_text(index->profile, frame->name);
    if (index->granularity == GRANULARITY_NAME)
        name = code_index_text(index, TRY(import_stem(index, frame, key.module)));
    return intern_key(index, key, name, frame->inlined ? 0 : symbol->linkage_name);
}

int code_index_key_of(CodeIndex *index, const Frame *frame)
{
    if (frame->inlined || index->granularity == GRANULARITY_LINE)
        return find_key(index, frame);
    uint32_t *known = &index->known_symbols.items[frame->symbol];
    if (*known == 0)
        *known = (uint32_t)TRY(find_key(index, frame)) + 1;
    return (int)*known - 1;
}

static int expand_location(CodeIndex *index, uint32_t location)
{
    const Catalog *catalog = &index->profile->catalog;
    KeyRange range = {(uint32_t)index->expanded_keys.count,
                      location_frame_count(&catalog->locations.items[location])};
    for (uint32_t level = 0; level < range.count; level++) {
        Frame frame = location_frame(catalog, location, level);
        uint32_t key = TRY(code_index_key_of(index, &frame));
        TRY(VEC_PUSH(&index->expanded_keys, key));
    }
    index->known_locations.items[location] = range;
    return 0;
}

int code_index_key_at(CodeIndex *index, uint32_t location)
{
    const KeyRange *range = &index->known_locations.items[location];
    if (range->count == 0)
        TRY(expand_location(index, location));
    return (int)index->expanded_keys.items[range->first];
}

int code_index_expand(CodeIndex *index, uint32_t stack, U32Vec *out)
{
    const Stack *found = &index->profile->stacks.items[stack];
    const uint32_t *locations = profile_frames(index->profile, found);
    out->count = 0;
    for (uint32_t i = 0; i < found->depth; i++) {
        const KeyRange *range = &index->known_locations.items[locations[i]];
        if (range->count == 0)
            TRY(expand_location(index, locations[i]));
        TRY(VEC_RESERVE(out, range->count));
        for (uint32_t level = 0; level < range->count; level++)
            out->items[out->count++] = index->expanded_keys.items[range->first + level];
    }
    return 0;
}

size_t code_index_own_position(const CodeIndex *index, const ProfileEntry *entry)
{
    const Profile *profile = index->profile;
    const uint32_t *locations = profile_frames(profile, &profile->stacks.items[entry->key.stack]);
    OwnFrame own = own_frame(profile, entry);
    size_t position = own.level;
    for (uint32_t i = 0; i < own.position; i++)
        position += location_frame_count(&profile->catalog.locations.items[locations[i]]);
    return position;
}

void code_index_name_module(const CodeIndex *index, uint32_t module, Buffer *out)
{
    const CodeModule *named = &index->modules.items[module];
    if (named->name_is_shared && named->build_id)
        buffer_printf(out, "%s@%.6s", file_name(index, named->path),
                      code_index_text(index, named->build_id));
    else
        buffer_append_text(out, named->name_is_shared ? code_index_text(index, named->path)
                                                      : file_name(index, named->path));
}

const char *code_index_script_file(const CodeIndex *index, const CodeKey *key)
{
    if (code_index_language(index, key) == LANGUAGE_NONE)
        return "";
    return key->file_name_is_shared ? code_index_text(index, key->file)
                                    : file_name(index, key->file);
}

int code_index_no_such_function(const CodeIndex *index, const char *wanted, Error *error)
{
    CLEANUP(nearest_deinit) Nearest nearest = {.typed = wanted};
    VEC_FOREACH (key, &index->keys)
        TRY(function_offer(&nearest, code_index_text(index, key->name),
                           code_index_text(index, key->linkage_name)));
    CLEANUP(buffer_deinit) Buffer advice = {0};
    buffer_append_text(&advice,
                       nearest.names.count > 0 ? "try " : "perfsnap report lists the names");
    nearest_describe(&nearest, &advice);
    return ERROR(error, -ENOENT, "no selected sample is in a function called \"%.100s\"; %s",
                 wanted, buffer_text(&advice));
}

bool code_index_knows_modules(const CodeIndex *index, Lacks lacks)
{
    if (!(lacks & LACKS_MODULES))
        return true;
    VEC_FOREACH (module, &index->modules) {
        const char *path = code_index_text(index, module->path);
        if (!text_equal(path, NAME_UNKNOWN) && !text_equal(path, NAME_NO_STACK))
            return true;
    }
    return false;
}
