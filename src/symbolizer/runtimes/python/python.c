#include "symbolizer/runtimes/python/python.h"

#include "common/base/hash.h"
#include "common/base/map.h"
#include "symbolizer/runtimes/names.h"
#include "symbolizer/runtimes/python/code.h"
#include "symbolizer/runtimes/symbols.h"

#define INTERPRETER "_PyEval_EvalFrameDefault"

/* Some 2,000 functions. Past that all are dropped, and those still in use are read again. */
#define CODES_MAX_BYTES MIB

typedef struct Reader {
    PythonLayout layout;
    PythonPlan plan;
    Map codes; /* of PythonCode, by a hash of its address and tag */
    size_t code_bytes;
} Reader;

static bool recognizes(const ElfFile *file)
{
    return runtime_find_export(file, INTERPRETER, NULL) != 0;
}

static int reader_new(void **out, const ElfFile *file, const RuntimeProcess *process,
                      WalkPlan *out_plan, Error *error)
{
    PythonLayout layout;
    TRY(python_layout_find(&layout, file, error));
    Reader *reader = TRY_ALLOC(malloc(sizeof(*reader)));
    *reader = (Reader){.layout = layout};
    python_layout_make_plan(&layout, process->load_bias, &reader->plan);

    GElf_Sym symbol = {0}, cold = {0};
    if (layout.minor == 9) /* later frames have stack addresses */
        runtime_find_symbol(file, INTERPRETER ".cold", &cold);
    uint64_t start = runtime_find_export(file, INTERPRETER, &symbol) + process->load_bias;
    *out_plan = (WalkPlan){
        .kind = WALK_KIND_PYTHON,
        .interpreter_start = start,
        .interpreter_end = start + symbol.st_size,
        .cold_start = process->load_bias + cold.st_value,
        .cold_end = process->load_bias + cold.st_value + cold.st_size,
        .python = reader->plan,
    };
    *out = reader;
    return 0;
}

static void drop_codes(Reader *reader)
{
    MAP_FOREACH (PythonCode, code, &reader->codes)
        python_code_free(code);
    map_deinit(&reader->codes);
    reader->codes = (Map){0};
    reader->code_bytes = 0;
}

static void reader_free(void *reader)
{
    drop_codes(reader);
    free(reader);
}

static size_t reader_bytes(const void *context)
{
    const Reader *reader = context;
    return sizeof(*reader) + reader->code_bytes + 2 * VEC_BYTES(&reader->codes.entries);
}

static int find_code(Reader *reader, const PythonHeap *heap, const ScriptKey *key, PythonCode **out)
{
    uint64_t hash = hash_pair(key->function, key->tag);
    PythonCode *known = map_get(&reader->codes, hash);
    if (known) {
        *out = known;
        return known->address == key->function && known->tag == key->tag ? 0 : -ENOENT;
    }

    /* Before 3.11 a name takes a search of many pages, which each trial would start anew. */
    if (reader->layout.frame.globals && runtime_memory_is_in_trial(heap->memory))
        return -EBUSY;

    CLEANUP(python_code_freep) PythonCode *code = NULL;
    TRY(python_code_new(&code, heap, &reader->plan, key));
    if (reader->code_bytes + python_code_bytes(code) > CODES_MAX_BYTES)
        drop_codes(reader);
    TRY(map_put(&reader->codes, hash, code));
    reader->code_bytes += python_code_bytes(code);
    *out = TAKE(code);
    return 0;
}

static int name_frame(void *context, const RuntimeProcess *process, const ScriptKey *key,
                      RuntimeCatalog *names)
{
    Reader *reader = context;
    PythonHeap heap = {.layout = &reader->layout, .memory = process->memory};
    PythonCode *code;
    TRY(find_code(reader, &heap, key, &code));
    if (!python_code_confirm(code, &heap, &reader->plan, key))
        return -ENOENT;
    ScriptFunction function = {
        .name = code->name,
        .file = code->file,
        .first_line = code->first_line,
        .line = python_code_line(code, &heap, key->position),
    };
    return runtime_add_location(names, &function, 1);
}

const Runtime python_runtime = {
    .language = LANGUAGE_PYTHON,
    .recognizes = recognizes,
    .reader_new = reader_new,
    .reader_free = reader_free,
    .reader_bytes = reader_bytes,
    .name_frame = name_frame,
    .allows_trials = true,
};
