#include "symbolizer/runtimes/python/qualified-name.h"

#include "common/base/text.h"

enum { OBJECTS_MAX = 4096, DEPTH_MAX = 8 };
enum { DESCRIPTOR_ATTRIBUTES_MAX = 12 }; /* an instance with more is taken for data */

/* Offsets that 3.9 and 3.10 share. */
enum {
    FIRST_FIELD = 16,
    TUPLE_ITEMS = 24,
    CODE_CONSTANTS = 56,
    TYPE_FLAGS = 168,
    TYPE_DICT = 264,
    TYPE_DICT_OFFSET = 288,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    KEYS_SLOTS = 8,
    KEYS_ENTRY_COUNT = 32,
    KEYS_INDICES = 40,
    ENTRY_KEY = 8,
    ENTRY_VALUE = 16,
    ENTRY_BYTES = 24,
};

typedef struct Dict {
    uint64_t count, entries;
    uint64_t values; /* where instances share their keys, else 0 */
} Dict;

typedef struct Visit {
    uint64_t object;
    uint32_t depth;
} Visit;

/* It goes breadth first, as most functions are the module's own or its classes'. */
typedef struct Search {
    const PythonHeap *heap;
    uint64_t code, globals, module_name;
    Buffer *name;
    bool is_done;
    uint32_t depth;
    size_t count, constants_seen;
    Visit queue[OBJECTS_MAX];
} Search;

static Dict open_dict(const PythonHeap *heap, uint64_t object)
{
    if (!python_has_type(heap, object, "dict"))
        return (Dict){0};
    uint64_t keys = python_word(heap, object, DICT_KEYS);
    uint64_t slots = python_word(heap, keys, KEYS_SLOTS);
    uint64_t index_bytes = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
    return (Dict){
        .count = python_word(heap, keys, KEYS_ENTRY_COUNT),
        .entries = keys + KEYS_INDICES + slots * index_bytes,
        .values = python_word(heap, object, DICT_VALUES),
    };
}

static uint64_t dict_value(const PythonHeap *heap, const Dict *dict, uint64_t i)
{
    return dict->values ? python_word(heap, dict->values, i * sizeof(uint64_t))
                        : python_word(heap, dict->entries, i * ENTRY_BYTES + ENTRY_VALUE);
}

static void enqueue(Search *search, uint64_t object)
{
    if (object && search->count < OBJECTS_MAX && search->depth < DEPTH_MAX)
        search->queue[search->count++] = (Visit){object, search->depth + 1};
}

static void enqueue_words(Search *search, uint64_t address, uint64_t count)
{
    for (uint64_t i = 0, room = OBJECTS_MAX - search->count; i < MIN(count, room); i++)
        enqueue(search, python_word(search->heap, address, i * sizeof(uint64_t)));
}

static void enqueue_values(Search *search, const Dict *dict)
{
    for (uint64_t i = 0, room = OBJECTS_MAX - search->count; i < MIN(dict->count, room); i++)
        enqueue(search, dict_value(search->heap, dict, i));
}

/* Takes a str that is the bare name with something before it, in which `part` occurs. */
static void consider(Search *search, uint64_t str, const char *part)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    size_t size = search->name->size;
    if (python_append_str(search->heap, str, &text) < 0 || text.size <= size ||
        text.data[text.size - size - 1] != '.' || !strstr(text.data, part) ||
        !text_ends_with(text.data, buffer_text(search->name)))
        return;
    buffer_deinit(search->name);
    *search->name = TAKE(text);
    search->is_done = true;
}

/* Such a function bears the name of the one that it wraps. */
static bool is_wrapper(const PythonHeap *heap, const Dict *attributes)
{
    for (uint64_t i = 0; i < MIN(attributes->count, (uint64_t)DESCRIPTOR_ATTRIBUTES_MAX); i++) {
        CLEANUP(buffer_deinit) Buffer key = {0};
        uint64_t str = python_word(heap, attributes->entries, i * ENTRY_BYTES + ENTRY_KEY);
        if (python_append_str(heap, str, &key) < 0 || text_equal(buffer_text(&key), "__wrapped__"))
            return true;
    }
    return attributes->count > DESCRIPTOR_ATTRIBUTES_MAX;
}

static void visit_function(Search *search, uint64_t function)
{
    const PythonHeap *heap = search->heap;
    const PythonFunctionLayout *layout = &heap->layout->function;
    uint64_t code = python_word(heap, function, layout->code);
    if (code == search->code) {
        Dict attributes = open_dict(heap, python_word(heap, function, layout->dict));
        if (!is_wrapper(heap, &attributes)) {
            consider(search, python_word(heap, function, layout->qualified_name), "");
            search->is_done = true;
        }
    } else if (python_word(heap, function, layout->globals) == search->globals) {
        enqueue(search, code);
    }

    uint64_t cells = python_word(heap, function, layout->closure);
    enqueue_words(search, cells + TUPLE_ITEMS, python_word(heap, cells, PYTHON_OBJECT_LENGTH));
}

/* The names of the functions defined in some code are among its constants, as their code is. */
static void visit_code(Search *search, uint64_t code)
{
    const PythonHeap *heap = search->heap;
    uint64_t tuple = python_word(heap, code, CODE_CONSTANTS), items = tuple + TUPLE_ITEMS;
    uint64_t count = python_word(heap, tuple, PYTHON_OBJECT_LENGTH);
    count = MIN(count, (uint64_t)4 * OBJECTS_MAX - search->constants_seen);
    search->constants_seen += count;

    bool is_parent = false;
    for (uint64_t i = 0; i < count && !is_parent; i++) {
        uint64_t constant = python_word(heap, items, i * sizeof(uint64_t));
        is_parent = constant == search->code;
        if (python_has_type(heap, constant, "code"))
            enqueue(search, constant);
    }
    for (uint64_t i = 0; is_parent && i < count && !search->is_done; i++)
        consider(search, python_word(heap, items, i * sizeof(uint64_t)), ".<locals>.");
}

/* A class's first attribute is `__module__`, by which those that were imported are passed over. */
static void visit_class(Search *search, uint64_t class)
{
    Dict attributes = open_dict(search->heap, python_word(search->heap, class, TYPE_DICT));
    if (dict_value(search->heap, &attributes, 0) == search->module_name)
        enqueue_values(search, &attributes);
}

/* It may be a descriptor or a decorator, such as cached_property and lru_cache are. */
static void visit_instance(Search *search, uint64_t object, uint64_t type)
{
    const PythonHeap *heap = search->heap;
    int64_t offset = (int64_t)python_word(heap, type, TYPE_DICT_OFFSET);
    Dict attributes = open_dict(heap, offset > 0 ? python_word(heap, object, (uint64_t)offset) : 0);
    for (uint64_t i = 0; attributes.count <= DESCRIPTOR_ATTRIBUTES_MAX && i < attributes.count; i++)
        if (python_has_type(heap, dict_value(heap, &attributes, i), "function"))
            enqueue(search, dict_value(heap, &attributes, i));
}

static void visit(Search *search, uint64_t object)
{
    const PythonHeap *heap = search->heap;
    uint64_t type = python_word(heap, object, PYTHON_OBJECT_TYPE), is_metaclass = UINT64_C(1) << 31;
    if (python_has_type(heap, object, "function"))
        visit_function(search, object);
    else if (python_has_type(heap, object, "code"))
        visit_code(search, object);
    else if (python_word(heap, type, TYPE_FLAGS) & is_metaclass)
        visit_class(search, object);
    else if (python_has_type(heap, object, "property"))
        enqueue_words(search, object + FIRST_FIELD, 3);
    else if (python_has_type(heap, object, "cell") ||
             python_has_type(heap, object, "classmethod") ||
             python_has_type(heap, object, "staticmethod"))
        enqueue_words(search, object + FIRST_FIELD, 1);
    else
        visit_instance(search, object, type);
}

int python_qualify_name(const PythonHeap *heap, uint64_t code, uint64_t globals, Buffer *name)
{
    if (text_equal(buffer_text(name), "<module>"))
        return 0;
    AUTO_FREE Search *search = TRY_ALLOC(calloc(1, sizeof(*search)));
    Dict variables = open_dict(heap, globals);
    search->heap = heap;
    search->code = code;
    search->globals = globals;
    search->module_name = dict_value(heap, &variables, 0);
    search->name = name;

    enqueue_values(search, &variables);
    for (size_t i = 0; i < search->count && !search->is_done; i++) {
        search->depth = search->queue[i].depth;
        visit(search, search->queue[i].object);
    }
    return runtime_memory_failure(heap->memory);
}
