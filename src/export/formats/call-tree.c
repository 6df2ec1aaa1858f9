#include "export/formats/call-tree.h"

#include "common/base/text.h"
#include "common/profile/function-name.h"
#include "common/profile/own-frame.h"
#include "common/profile/scripts.h"
#include "export/formats/display-name.h"

enum { MODULES_LISTED = 3 };

/* The state of adding one profile to a tree. */
typedef struct TreeBuilder {
    CallTree *tree;
    const Profile *profile;
    U32Vec first_line; /* by location: where its lines start in `lines`, plus one */
    U32Vec lines;      /* for each location, outermost first */
    Buffer name;
} TreeBuilder;

static void builder_deinit(TreeBuilder *builder)
{
    VEC_DEINIT(&builder->first_line);
    VEC_DEINIT(&builder->lines);
    buffer_deinit(&builder->name);
}

void call_tree_deinit(CallTree *tree)
{
    strings_deinit(&tree->strings);
    VEC_DEINIT(&tree->functions);
    VEC_DEINIT(&tree->lines);
    VEC_DEINIT(&tree->nodes);
    index_deinit(&tree->function_index);
    index_deinit(&tree->line_index);
    index_deinit(&tree->node_index);
}

/* Lists one more module of a function that is known by its name alone. */
static int note_module(CallTree *tree, TreeFunction *function, const char *module)
{
    const char *known = strings_get(&tree->strings, function->module);
    size_t listed = 0;
    for (const char *item = known; item; listed++) {
        const char *rest = text_after(item, module);
        if (rest && (*rest == '\0' || text_after(rest, ", ")))
            return 0;
        item = strstr(item, ", ");
        item = item ? item + strlen(", ") : NULL;
    }
    if (listed > MODULES_LISTED)
        return 0;

    CLEANUP(buffer_deinit) Buffer list = {0};
    buffer_printf(&list, "%s, %s", known, listed < MODULES_LISTED ? module : "...");
    TRY(buffer_status(&list));
    function->module = TRY(strings_add(&tree->strings, list.data));
    return 0;
}

static int add_function(CallTree *tree, const char *name, const char *module, const char *script,
                        TreeFunction function)
{
    function.name = TRY(strings_add(&tree->strings, name));
    bool by_module = tree->identity == TREE_BY_MODULE;
    function.module = TRY(strings_add(&tree->strings, by_module ? module : basename(module)));
    function.script = TRY(
        strings_add(&tree->strings, tree->identity == TREE_BY_SOURCE ? basename(script) : script));
    StringId code = by_module ? function.build ?: function.module : 0;
    uint64_t hash = hash_pair((uint64_t)function.script << 32 | function.name, code);
    INDEX_FOREACH (i, &tree->function_index, hash) {
        TreeFunction *known = &tree->functions.items[i];
        if (known->name != function.name || known->script != function.script ||
            known->match != function.match ||
            (by_module && (known->build ?: known->module) != code))
            continue;
        if (tree->identity == TREE_BY_SOURCE && known->module != function.module)
            TRY(note_module(tree, known, basename(module)));
        return (int)i;
    }
    return INDEX_PUSH(&tree->function_index, hash, &tree->functions, function);
}

/* One header may be spelled in several ways, so within a function its last part tells a file. */
static int add_line(CallTree *tree, TreeLine line)
{
    const char *file = basename(strings_get(&tree->strings, line.file));
    uint64_t hash = hash_pair(line.function, line.number);
    INDEX_FOREACH (i, &tree->line_index, hash) {
        const TreeLine *known = &tree->lines.items[i];
        if (known->function == line.function && known->number == line.number &&
            text_equal(basename(strings_get(&tree->strings, known->file)), file))
            return (int)i;
    }
    return INDEX_PUSH(&tree->line_index, hash, &tree->lines, line);
}

/* Moves `*node` to its child for `line`. */
static int descend(CallTree *tree, uint32_t *node, uint32_t line)
{
    uint64_t hash = hash_pair(*node, line);
    INDEX_FOREACH (i, &tree->node_index, hash) {
        if (tree->nodes.items[i].parent == *node && tree->nodes.items[i].line == line) {
            *node = i;
            return 0;
        }
    }
    TreeNode child = {*node, tree->lines.items[line].function, line};
    *node = TRY(INDEX_PUSH(&tree->node_index, hash, &tree->nodes, child));
    return 0;
}

static FunctionKind kind_of(const Catalog *catalog, const Frame *frame)
{
    if (text_equal(catalog_text(catalog, frame->name), NAME_THINNED))
        return FUNCTION_THINNED;
    if (catalog_lacks_name(catalog, &catalog->symbols.items[frame->symbol]))
        return FUNCTION_UNNAMED;
    if (frame->kind == FRAME_LANGUAGE)
        return FUNCTION_JIT;
    if (frame->kind == FRAME_KERNEL)
        return FUNCTION_KERNEL;
    return frame->inlined ? FUNCTION_INLINED : FUNCTION_USER;
}

static int add_function_of(TreeBuilder *builder, const Frame *frame)
{
    const Catalog *catalog = &builder->profile->catalog;
    const char *module = catalog_text(catalog, catalog->modules.items[frame->module].name);
    buffer_truncate(&builder->name, 0);
    frame_append_name(&builder->name, catalog, frame);
    TRY(buffer_status(&builder->name));
    bool of_script = location_is_of_script(catalog, frame->location);
    StringId file = frame->inlined ? frame->file : catalog->symbols.items[frame->symbol].file;
    if (builder->tree->identity == TREE_BY_SOURCE && !of_script)
        buffer_truncate(&builder->name, function_stem_length(buffer_text(&builder->name)));
    TreeFunction function = {.kind = kind_of(catalog, frame)};
    const char *build = catalog_text(catalog, catalog->modules.items[frame->module].build_id);
    if (builder->tree->identity == TREE_BY_MODULE)
        function.build = TRY(strings_add(&builder->tree->strings, build));
    const FunctionMatcher *matcher = builder->tree->matcher;
    function.match = matcher ? TRY(matcher->match(matcher->context, frame)) : 0;
    return add_function(builder->tree, buffer_text(&builder->name), module,
                        of_script ? catalog_text(catalog, file) : "", function);
}

static int add_line_of(TreeBuilder *builder, const Frame *frame)
{
    CallTree *tree = builder->tree;
    TreeLine line = {.number = tree->detail == TREE_LINES ? frame->line : 0};
    line.function = TRY(add_function_of(builder, frame));
    if (tree->detail != TREE_FUNCTIONS)
        line.file = TRY(strings_add(&tree->strings, profile_text(builder->profile, frame->file)));
    return add_line(tree, line);
}

/* Goes through the functions at a location, from the level `end - 1` in to the level `first`. */
static int descend_levels(TreeBuilder *builder, uint32_t *node, uint32_t location, uint32_t first,
                          uint32_t end)
{
    const Catalog *catalog = &builder->profile->catalog;
    uint32_t count = location_frame_count(&catalog->locations.items[location]);
    uint32_t *start = &builder->first_line.items[location];
    if (*start == 0) {
        *start = builder->lines.count + 1;
        for (uint32_t level = count; level-- > 0;) {
            Frame frame = location_frame(catalog, location, level);
            uint32_t line = TRY(add_line_of(builder, &frame));
            TRY(VEC_PUSH(&builder->lines, line));
        }
    }
    for (uint32_t level = MIN(end, count); level-- > first;)
        TRY(descend(builder->tree, node, builder->lines.items[*start - 2 + count - level]));
    return 0;
}

static int descend_label(CallTree *tree, uint32_t *node, const char *name, FunctionKind kind)
{
    uint32_t function = TRY(add_function(tree, name, "", "", (TreeFunction){.kind = kind}));
    uint32_t line = TRY(add_line(tree, (TreeLine){.function = function}));
    return descend(tree, node, line);
}

static int descend_bracketed(TreeBuilder *builder, uint32_t *node, const char *word,
                             const char *text, FunctionKind kind)
{
    buffer_truncate(&builder->name, 0);
    buffer_printf(&builder->name, "[%s %s]", word, text);
    TRY(buffer_status(&builder->name));
    return descend_label(builder->tree, node, builder->name.data, kind);
}

static int descend_own_location(TreeBuilder *builder, uint32_t *node, uint32_t location,
                                uint32_t level, const EntryKey *key)
{
    TRY(descend_levels(builder, node, location, level, UINT32_MAX));
    TRY(descend_bracketed(builder, node, "wait:", wait_kind_name(key->wait), FUNCTION_WAIT));
    if (key->on)
        TRY(descend_bracketed(builder, node, "on", profile_text(builder->profile, key->on),
                              FUNCTION_TARGET));
    return descend_levels(builder, node, location, 0, level);
}

static int add_path(TreeBuilder *builder, const ProfileEntry *entry)
{
    const Profile *profile = builder->profile;
    const Thread *thread = &profile->threads.items[entry->key.thread];
    const Process *process = &profile->processes.items[thread->process];
    const Stack *stack = &profile->stacks.items[entry->key.stack];

    uint32_t node = CALL_TREE_ROOT;
    if (builder->tree->identity != TREE_BY_SOURCE && process_has_program(profile, process))
        TRY(descend_label(builder->tree, &node, program_name(profile, process), FUNCTION_PROGRAM));
    if (stack->truncated)
        TRY(descend_label(builder->tree, &node, NAME_TRUNCATED, FUNCTION_TRUNCATED));
    OwnFrame own = own_frame(profile, entry);
    for (uint32_t i = stack->depth; i-- > 0;) {
        uint32_t location = profile_frames(profile, stack)[i];
        if (entry->key.wait != WAIT_NONE && i == own.position)
            TRY(descend_own_location(builder, &node, location, own.level, &entry->key));
        else
            TRY(descend_levels(builder, &node, location, 0, UINT32_MAX));
    }
    return (int)node;
}

int call_tree_add(CallTree *tree, const Profile *profile, U32Vec *leaves)
{
    CLEANUP(builder_deinit) TreeBuilder builder = {.tree = tree, .profile = profile};
    if (tree->matcher)
        TRY(tree->matcher->begin(tree->matcher->context, profile));
    TRY(VEC_EXTEND(&builder.first_line, profile->catalog.locations.count));
    VEC_FOREACH (entry, &profile->entries) {
        uint32_t leaf = TRY(add_path(&builder, entry));
        TRY(VEC_PUSH(leaves, leaf));
    }
    return 0;
}
