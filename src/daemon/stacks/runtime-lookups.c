#include "daemon/stacks/runtime-lookups.h"

File *runtime_lookup_scripts(const Files *files, File *file)
{
    if (!file || !file_is_of_one_process(file))
        return NULL;
    File *scripts = file->kind == FILE_JIT ? files_get(files, file->runtime.jit.scripts) : file;
    bool is_usable = scripts && files_is_available(files, scripts) &&
                     files->now_ns >= scripts->unusable_until_ns;
    return is_usable ? scripts : NULL;
}

bool runtime_lookup_must_wait(const File *scripts, bool is_for_names)
{
    return !scripts->pinned || !scripts->runtime.scripts.is_confirmed ||
           (is_for_names && scripts->requests > 0);
}

void runtime_lookup_take_names(const Files *files, OffsetTable *table)
{
    U32Vec *names = &table->want_name;
    for (size_t i = table->native_names; i < names->count; i++) {
        uint32_t id = names->items[i];
        if (!runtime_lookup_scripts(files, files_get(files, table->all.items[id].key.file)) ||
            VEC_PUSH(&table->want_script, id) < 0)
            names->items[table->native_names++] = id;
    }
    names->count = table->native_names;
}
