#include "symbolizer/runtimes/php/php.h"

#include <string.h>

#include "symbolizer/runtimes/php/names.h"
#include "symbolizer/runtimes/symbols.h"

typedef struct PhpVersion {
    const char *build_id;          /* which an extension must match, so it stands for the layout */
    uint32_t current_execute_data; /* the offset in executor_globals */
    PhpOpArrayPlan op_array;
} PhpVersion;

static const PhpVersion versions[] = {
    {"API20220829,NTS", 488, {.opcode_count = 80, .opcodes = 88, .file = 152}},  /* 8.2 */
    {"API20230831,NTS", 488, {.opcode_count = 76, .opcodes = 80, .file = 144}},  /* 8.3 */
    {"API20240924,NTS", 488, {.opcode_count = 96, .opcodes = 104, .file = 168}}, /* 8.4 */
    {"API20250925,NTS", 512, {.opcode_count = 96, .opcodes = 104, .file = 168}}, /* 8.5 */
};

static bool recognizes(const ElfFile *file)
{
    return runtime_find_export(file, "zend_vm_stack_init", NULL) != 0;
}

static const PhpVersion *find_version(const ElfFile *file)
{
    Cursor constants = elf_file_section_by_name(file, ".rodata");
    for (size_t i = 0; i < ARRAY_LEN(versions) && constants.left > 0; i++) {
        const char *id = versions[i].build_id;
        if (memmem(constants.next, constants.left, id, strlen(id) + 1))
            return &versions[i];
    }
    return NULL;
}

static int reader_new(void **out, const ElfFile *file, const RuntimeProcess *process,
                      WalkPlan *out_plan, Error *error)
{
    if (runtime_find_export(file, "executor_globals_offset", NULL))
        return ERROR(error, -ENOTSUP, "it is a thread-safe (ZTS) build of PHP");

    GElf_Sym loop = {0};
    uint64_t globals = runtime_find_export(file, "executor_globals", NULL);
    const PhpVersion *version = find_version(file);
    if (!version || !globals || !runtime_find_export(file, "execute_ex", &loop))
        return ERROR(error, -ENOTSUP, "it is not a release build of PHP 8.2 to 8.5");

    GElf_Sym cold = {0};
    runtime_find_symbol(file, "execute_ex.cold", &cold);
    *out = TRY_ALLOC(calloc(1, sizeof(PhpNames)));
    *out_plan = (WalkPlan){
        .kind = WALK_KIND_PHP,
        .interpreter_start = process->load_bias + loop.st_value,
        .interpreter_end = process->load_bias + loop.st_value + loop.st_size,
        .cold_start = process->load_bias + cold.st_value,
        .cold_end = process->load_bias + cold.st_value + cold.st_size,
        .php = {process->load_bias + globals + version->current_execute_data, version->op_array},
    };
    return 0;
}

static void reader_free(void *reader)
{
    php_names_deinit(reader);
    free(reader);
}

static size_t reader_bytes(const void *reader)
{
    return sizeof(PhpNames) + ((const PhpNames *)reader)->bytes;
}

static int name_frame(void *reader, const RuntimeProcess *process, const ScriptKey *key,
                      RuntimeCatalog *names)
{
    return php_names_locate(reader, process->memory, key, names);
}

const Runtime php_runtime = {
    .language = LANGUAGE_PHP,
    .recognizes = recognizes,
    .reader_new = reader_new,
    .reader_free = reader_free,
    .reader_bytes = reader_bytes,
    .name_frame = name_frame,
    .allows_trials = true,
};
