/*
 * A Method leads to its ConstMethod, which is followed by the bytecodes and the line numbers. That
 * leads to the class's ConstantPool, which is followed by its entries, and on to the Klass.
 */
#include "symbolizer/runtimes/java/methods.h"

#include "symbolizer/runtimes/java/stream.h"

enum { HAS_LINE_TABLE = 1 };                /* among a ConstMethod's flags */
enum { LINES_END = 0, LINES_ESCAPE = 255 }; /* any other byte holds two small steps */
enum { LINE_STEP_BITS = 3 };
enum { LINES_MAX = 65535 }; /* a class file has no more */

typedef struct Class {
    uint64_t klass;
    Buffer name, file;
} Class;

typedef struct MethodName {
    const Class *class;
    uint64_t pool;
    uint16_t index; /* in the pool */
    char text[];
} MethodName;

static int append_symbol(const Vm *vm, uint64_t symbol, Buffer *out)
{
    size_t start = out->size, length = vm_u16(vm, symbol + vm->structs->symbol.length);
    length = MIN(length, (size_t)SCRIPT_TEXT_MAX_BYTES);
    int r = runtime_memory_append(vm->memory, symbol + vm->structs->symbol.body, length, out);
    if (r == -ENOMEM)
        return r;
    return r == 0 && length > 0 && !memchr(out->data + start, '\0', length) ? 0 : -ENOENT;
}

static uint64_t pool_entry(const Vm *vm, uint64_t pool, uint16_t index)
{
    if (index == 0 || index >= vm_u32(vm, pool + vm->structs->pool.length))
        return 0;
    return vm_word(vm, pool + vm->structs->pool.bytes + index * sizeof(uint64_t));
}

/* A hidden class has its address in its name, and until Java 21 a lambda's has a serial number. */
static void drop_what_varies(Buffer *name)
{
    const char *lambda = strstr(name->data, "$$Lambda");
    const char *end = lambda ? lambda + strlen("$$Lambda") : strstr(name->data, "+0x");
    if (end)
        buffer_truncate(name, (size_t)(end - name->data));
}

static void class_free(Class *class)
{
    buffer_deinit(&class->name);
    buffer_deinit(&class->file);
    free(class);
}
DEFINE_CLEANUP(Class, class_free)

void method_cache_deinit(MethodCache *cache)
{
    MAP_FOREACH (Class, class, &cache->classes)
        class_free(class);
    MAP_FOREACH (MethodName, name, &cache->methods)
        free(name);
    map_deinit(&cache->classes);
    map_deinit(&cache->methods);
    *cache = (MethodCache){0};
}

/* `class->name` is still a path, whose folder is that of the file. */
static int read_file(const Vm *vm, uint64_t pool, Class *class)
{
    const VmStructs *s = vm->structs;
    uint16_t index = s->pool.source_file_index
                         ? vm_u16(vm, pool + s->pool.source_file_index)
                         : vm_u16(vm, class->klass + s->klass.source_file_index);
    const char *path = buffer_text(&class->name), *slash = strrchr(path, '/');
    if (slash)
        buffer_append(&class->file, path, (size_t)(slash + 1 - path));
    int r = append_symbol(vm, pool_entry(vm, pool, index), &class->file);
    if (r < 0)
        buffer_truncate(&class->file, 0);
    return r == -ENOMEM ? r : runtime_memory_failure(vm->memory);
}

static int read_class(const Vm *vm, uint64_t pool, Class *out)
{
    const VmStructs *s = vm->structs;
    out->klass = vm_word(vm, pool + s->pool.holder);
    /* A class that an agent has redefined has a new pool, while its old methods may still run. */
    uint64_t current_pool = vm_word(vm, out->klass + s->klass.constants);
    if (out->klass == 0 || vm_word(vm, current_pool + s->pool.holder) != out->klass)
        return -ENOENT;
    TRY(append_symbol(vm, vm_word(vm, out->klass + s->klass.name), &out->name));
    drop_what_varies(&out->name);
    TRY(read_file(vm, current_pool, out));
    for (size_t i = 0; i < out->name.size; i++)
        if (out->name.data[i] == '/')
            out->name.data[i] = '.';
    return 0;
}

static int add_class(MethodCache *cache, const Vm *vm, uint64_t pool)
{
    CLEANUP(class_freep) Class *class = TRY_ALLOC(calloc(1, sizeof(*class)));
    TRY(read_class(vm, pool, class));
    TRY(map_put(&cache->classes, pool, class));
    cache->bytes += sizeof(*class) + class->name.capacity + class->file.capacity;
    class = NULL;
    return 0;
}

static int add_name(MethodCache *cache, const Vm *vm, uint64_t const_method, uint64_t pool,
                    uint16_t index)
{
    if (!map_get(&cache->classes, pool))
        TRY(add_class(cache, vm, pool));
    const Class *class = map_get(&cache->classes, pool);
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_printf(&text, "%s.", buffer_text(&class->name));
    TRY(append_symbol(vm, pool_entry(vm, pool, index), &text));

    MethodName *name = TRY_ALLOC(malloc(sizeof(*name) + text.size + 1));
    *name = (MethodName){class, pool, index};
    memcpy(name->text, buffer_text(&text), text.size + 1);
    cache->bytes += sizeof(*name) + text.size;
    int r = map_put(&cache->methods, const_method, name);
    if (r < 0)
        free(name);
    return r;
}

int method_read(MethodCache *cache, const Vm *vm, uint64_t runtime_address, Method *out)
{
    const VmStructs *s = vm->structs;
    uint64_t constant = vm_word(vm, runtime_address + s->method.const_method);
    uint64_t pool = vm_word(vm, constant + s->const_method.constants);
    uint16_t index = vm_u16(vm, constant + s->const_method.name_index);
    TRY(runtime_memory_failure(vm->memory));
    if (!map_get(&cache->methods, constant)) {
        /* The way to the name leads through the class, which an agent may redefine. */
        uint64_t since_ns = runtime_memory_set_constant_since(vm->memory, 0);
        int r = add_name(cache, vm, constant, pool, index);
        runtime_memory_set_constant_since(vm->memory, since_ns);
        TRY(r);
    }
    const MethodName *name = map_get(&cache->methods, constant);
    if (name->pool != pool || name->index != index) {
        cache->is_outdated |= pool != 0;
        return -ENOENT;
    }

    const Class *class = name->class;
    uint64_t start = constant + s->const_method.bytes;
    *out = (Method){
        .klass = class->klass,
        .class_name = buffer_text(&class->name),
        .name = name->text,
        .file = class->file.data,
        .bytecodes = {start, start + vm_u16(vm, constant + s->const_method.code_size)},
    };
    uint64_t words = vm_u32(vm, constant + s->const_method.size);
    if (vm_u8(vm, constant + s->const_method.flags) & HAS_LINE_TABLE)
        out->line_table = (AddressRange){out->bytecodes.end, constant + words * sizeof(uint64_t)};
    return 0;
}

typedef struct LineStart {
    uint32_t bci, line;
} LineStart;

static bool next_line(Stream *stream, LineStart *start)
{
    uint8_t byte = stream_byte(stream);
    if (byte == LINES_ESCAPE) {
        start->bci += stream_difference(stream);
        start->line += stream_difference(stream);
    } else {
        start->bci += byte >> LINE_STEP_BITS;
        start->line += byte & ((1U << LINE_STEP_BITS) - 1);
    }
    return byte != LINES_END;
}

/* The table is in no order. A bytecode has the line that starts nearest before it. */
ScriptFunction method_function(const Vm *vm, const Method *method, uint32_t bci)
{
    ScriptFunction function = {.name = method->name, .file = method->file};
    Stream stream = {vm, method->line_table.start};
    LineStart start = {0}, best = {0};
    for (unsigned i = 0;
         i < LINES_MAX && stream.next < method->line_table.end && next_line(&stream, &start); i++) {
        if (start.bci == 0 && function.first_line == 0)
            function.first_line = start.line;
        if (start.bci <= bci && start.bci >= best.bci)
            best = start;
    }
    function.line = bci == BCI_UNKNOWN ? 0 : best.line;
    return function;
}
