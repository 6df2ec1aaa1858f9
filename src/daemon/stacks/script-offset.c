#include "daemon/stacks/script-offset.h"

/*
 * A process that fakes a runtime could fill the table with frames. Beyond this many new ones in a
 * period, about 12 MB, the rest share one offset that has no name.
 */
enum { NEW_KEYS_MAX = 131072 };
#define PERIOD_NS (60 * NS_PER_S)

static bool may_add_key(const Files *files, FileRuntime *runtime)
{
    if (files->now_ns - runtime->scripts.counted_ns >= PERIOD_NS) {
        runtime->scripts.counted_ns = files->now_ns;
        runtime->scripts.new_keys = 0;
    }
    return runtime->scripts.new_keys < NEW_KEYS_MAX;
}

int script_offset(OffsetTable *table, Files *files, const ProcessImage *image, const ScriptKey *key)
{
    File *file = image->scripts;
    if (!file)
        return -ENOENT;
    file->sampled_ns = files->now_ns;
    if (file->state != FILE_OPEN)
        files_want(files, file, (MappingRef){.pid = image->pid});

    size_t count = table->all.count;
    int id = offset_table_intern_script(table, file->id, key, may_add_key(files, &file->runtime));
    if (id < 0)
        id = TRY(offset_table_intern_script(table, file->id, &(ScriptKey){0}, true));
    if (table->all.count > count) {
        file->runtime.scripts.new_keys++;
        offset_table_want_name(table, (uint32_t)id);
    }
    return id;
}

static bool is_of_runtime(const File *file)
{
    return file && file->kind == FILE_MAPPED && file->runtime.mapped.language != LANGUAGE_NONE;
}

static bool is_of_scripts(const File *file)
{
    return file &&
           (file->kind == FILE_SCRIPTS || (file->kind == FILE_JIT && file->runtime.jit.scripts));
}

uint32_t script_first_shown(const OffsetTable *table, const Files *files, const uint32_t *frames,
                            uint32_t depth)
{
    const ModuleOffset *all = table->all.items;
    uint32_t first = 0;
    while (first < depth && is_of_runtime(files_get(files, all[frames[first]].key.file)))
        first++;
    for (uint32_t i = first; first > 0 && i < depth; i++)
        if (is_of_scripts(files_get(files, all[frames[i]].key.file)))
            return frames[first];
    return frames[0];
}
