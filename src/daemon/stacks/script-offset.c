#include "daemon/stacks/script-offset.h"

#include "common/base/log.h"

/*
 * Processes that fake a runtime could fill the table with frames. Beyond this many new ones of one
 * user in a period, about 24 MB, the rest of each process share one offset that has no name.
 */
enum { NEW_KEYS_MAX = 262144 };
#define PERIOD_NS (60 * NS_PER_S)

static UserKeys *new_keys_of(Files *files, uint32_t uid_plus_one)
{
    if (files->now_ns - files->keys_counted_ns >= PERIOD_NS) {
        files->keys_counted_ns = files->now_ns;
        files->new_keys.count = 0;
    }
    VEC_FOREACH (keys, &files->new_keys)
        if (keys->uid_plus_one == uid_plus_one)
            return keys;
    if (VEC_PUSH(&files->new_keys, (UserKeys){uid_plus_one, 0}) < 0)
        return NULL;
    return &files->new_keys.items[files->new_keys.count - 1];
}

/* Counts a new key against its process's user, if that has room for it. */
static bool count_key(Files *files, const ProcessImage *image)
{
    UserKeys *keys = new_keys_of(files, image->lineage ? image->lineage->uid_plus_one : 0);
    if (keys && keys->count < NEW_KEYS_MAX) {
        keys->count++;
        return true;
    }
    if (keys && !files->warned_of_keys) {
        files->warned_of_keys = true;
        log_warning(
            0,
            "the user of process %d has over %d new script frames in a minute; the rest go without names",
            image->pid, NEW_KEYS_MAX);
    }
    return false;
}

int script_offset(OffsetTable *table, Files *files, const ProcessImage *image, const ScriptKey *key)
{
    File *file = image->scripts;
    if (!file)
        return -ENOENT;
    file->sampled_ns = files->now_ns;
    if (file->state != FILE_OPEN)
        files_want(files, file, (MappingRef){.pid = image->pid});

    int id = offset_table_intern_script(table, file->id, key, false);
    if (id >= 0)
        return id;
    static const ScriptKey nameless;
    size_t count = table->all.count;
    id = TRY(offset_table_intern_script(table, file->id, count_key(files, image) ? key : &nameless,
                                        true));
    if (table->all.count > count)
        offset_table_want_name(table, (uint32_t)id);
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
