#include "symbolizer/runtimes/java/vm-structs.h"

#include "common/base/text.h"
#include "symbolizer/runtimes/symbols.h"

enum { OLDEST_VERSION = 11, NEWEST_VERSION = 25 };
enum { TABLE_MAX_ENTRIES = 4096 }; /* the longest has under 1,000 */

typedef enum Need {
    ALWAYS,
    EARLY,    /* in a JVM whose nmethods hold their own tables */
    LATE,     /* in one that keeps them outside the code cache */
    OPTIONAL, /* or another field has the same member */
} Need;

typedef struct Field {
    const char *type, *name; /* without a name, it is the type's size */
    size_t member;
    Need need;
} Field;

#define AT(member) offsetof(VmStructs, member)

static const Field fields[] = {
    {"Abstract_VM_Version", "_vm_major_version", AT(major_version), ALWAYS},
    {"CodeCache", "_heaps", AT(heaps), ALWAYS},
    {"AbstractInterpreter", "_code", AT(interpreter), ALWAYS},
    {"PerfMemory", "_start", AT(perf_start), ALWAYS},
    {"PerfMemory", "_top", AT(perf_top), ALWAYS},
    {"GenericGrowableArray", "_len", AT(array.length), OPTIONAL},
    {"GrowableArrayBase", "_len", AT(array.length), OPTIONAL},
    {"GrowableArray<int>", "_data", AT(array.data), ALWAYS},
    {"CodeHeap", "_memory", AT(heap.memory), ALWAYS},
    {"CodeHeap", "_segmap", AT(heap.segment_map), ALWAYS},
    {"CodeHeap", "_log2_segment_size", AT(heap.log2_segment_size), ALWAYS},
    {"VirtualSpace", "_low", AT(space.low), ALWAYS},
    {"VirtualSpace", "_high", AT(space.high), ALWAYS},
    {"HeapBlock::Header", "_used", AT(block.used), ALWAYS},
    {"HeapBlock", NULL, AT(block.bytes), ALWAYS},
    {"CodeBlob", "_name", AT(blob.name), ALWAYS},
    {"CodeBlob", "_frame_size", AT(blob.frame_size), ALWAYS},
    {"CodeBlob", "_frame_complete_offset", AT(blob.frame_complete), ALWAYS},
    {"CodeBlob", "_data_offset", AT(blob.data_offset), ALWAYS},
    {"CodeBlob", "_code_begin", AT(blob.code_begin), EARLY},
    {"CodeBlob", "_code_offset", AT(blob.code_offset), LATE},
    {"CodeBlob", "_mutable_data", AT(blob.mutable_data), LATE},
    {"CodeBlob", "_relocation_size", AT(blob.relocation_size), LATE},
    {"CompiledMethod", "_method", AT(nmethod.method), EARLY},
    {"CompiledMethod", "_scopes_data_begin", AT(nmethod.scopes_begin), EARLY},
    {"nmethod", "_method", AT(nmethod.method), LATE},
    {"nmethod", "_compile_id", AT(nmethod.compile_id), ALWAYS},
    {"nmethod", "_stub_offset", AT(nmethod.stub_offset), ALWAYS},
    {"nmethod", "_exception_offset", AT(nmethod.exception_offset), ALWAYS},
    {"nmethod", "_scopes_pcs_offset", AT(nmethod.pcs_offset), ALWAYS},
    {"nmethod", "_metadata_offset", AT(nmethod.metadata_offset), EARLY},
    {"nmethod", "_dependencies_offset", AT(nmethod.dependencies_offset), EARLY},
    {"nmethod", "_immutable_data", AT(nmethod.immutable_data), LATE},
    {"nmethod", "_scopes_data_offset", AT(nmethod.scopes_offset), LATE},
    {"PcDesc", "_pc_offset", AT(pc_desc.pc_offset), ALWAYS},
    {"PcDesc", "_scope_decode_offset", AT(pc_desc.scope_offset), ALWAYS},
    {"PcDesc", NULL, AT(pc_desc.bytes), ALWAYS},
    {"StubQueue", "_stub_buffer", AT(queue.buffer), ALWAYS},
    {"StubQueue", "_queue_end", AT(queue.end), ALWAYS},
    {"InterpreterCodelet", "_size", AT(codelet.size), ALWAYS},
    {"InterpreterCodelet", "_description", AT(codelet.description), ALWAYS},
    {"Method", "_constMethod", AT(method.const_method), ALWAYS},
    {"ConstMethod", "_constants", AT(const_method.constants), ALWAYS},
    {"ConstMethod", "_constMethod_size", AT(const_method.size), ALWAYS},
    {"ConstMethod", "_flags", AT(const_method.flags), OPTIONAL},
    {"ConstMethod", "_flags._flags", AT(const_method.flags), OPTIONAL},
    {"ConstMethod", "_code_size", AT(const_method.code_size), ALWAYS},
    {"ConstMethod", "_name_index", AT(const_method.name_index), ALWAYS},
    {"ConstMethod", NULL, AT(const_method.bytes), ALWAYS},
    {"ConstantPool", "_pool_holder", AT(pool.holder), ALWAYS},
    {"ConstantPool", "_length", AT(pool.length), ALWAYS},
    {"ConstantPool", "_source_file_name_index", AT(pool.source_file_index), OPTIONAL},
    {"ConstantPool", NULL, AT(pool.bytes), ALWAYS},
    {"Klass", "_name", AT(klass.name), ALWAYS},
    {"InstanceKlass", "_constants", AT(klass.constants), ALWAYS},
    {"InstanceKlass", "_source_file_name_index", AT(klass.source_file_index), OPTIONAL},
    {"Symbol", "_length", AT(symbol.length), ALWAYS},
    {"Symbol", "_body", AT(symbol.body), ALWAYS},
};

/* The tables' entries, which have been the same since Java 6. */
typedef struct StructEntry {
    uint64_t type, name, type_of_field;
    int32_t is_static;
    uint64_t offset, address;
} StructEntry;

typedef struct TypeEntry {
    uint64_t type, superclass;
    int32_t is_oop, is_integer, is_unsigned;
    uint64_t size;
} TypeEntry;

typedef struct Search {
    Vm vm;
    const ElfFile *file;
    uint64_t load_bias;
    VmStructs structs;
    bool found[ARRAY_LEN(fields)];
    uint64_t unwanted_type; /* the address of its name; a type's fields come in a row */
} Search;

VmText vm_text(const Vm *vm, uint64_t runtime_address)
{
    VmText out = {0};
    for (size_t i = 0; i + 1 < sizeof(out.text); i++) {
        out.text[i] = (char)vm_u8(vm, runtime_address + i);
        if (out.text[i] == '\0')
            break;
    }
    return out;
}

bool vm_structs_are_in(const ElfFile *file)
{
    return runtime_find_export(file, "gHotSpotVMStructs", NULL) != 0;
}

/* The names are strewn over the library's constants, which its file gives without a round trip. */
static VmText read_name(const Search *search, uint64_t runtime_address)
{
    VmText name = {0};
    Cursor bytes = elf_file_bytes_from(search->file, runtime_address - search->load_bias);
    if (bytes.left > 0)
        memccpy(name.text, bytes.next, '\0', MIN(bytes.left, sizeof(name.text) - 1));
    return name.text[0] != '\0' ? name : vm_text(&search->vm, runtime_address);
}

static void take_entry(Search *search, uint64_t type_address, uint64_t name_address, uint64_t value)
{
    if (type_address == search->unwanted_type)
        return;
    search->unwanted_type = type_address;
    VmText type = read_name(search, type_address);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        if (fields[i].type[0] != type.text[0] || !text_equal(fields[i].type, type.text))
            continue;
        search->unwanted_type = 0;
        if (text_equal(fields[i].name ?: "", read_name(search, name_address).text)) {
            memcpy((char *)&search->structs + fields[i].member, &value, sizeof(value));
            search->found[i] = true;
        }
    }
}

static bool read_entry(const Search *search, uint64_t table, size_t position, void *out,
                       size_t size)
{
    return position < TABLE_MAX_ENTRIES &&
           runtime_memory_read(search->vm.memory, table + position * size, out, size) == 0;
}

static void read_tables(Search *search, uint64_t structs, uint64_t types)
{
    StructEntry field;
    for (size_t i = 0; read_entry(search, structs, i, &field, sizeof(field)) && field.type; i++)
        take_entry(search, field.type, field.name, field.is_static ? field.address : field.offset);
    TypeEntry type;
    for (size_t i = 0; read_entry(search, types, i, &type, sizeof(type)) && type.type; i++)
        take_entry(search, type.type, 0, type.size);
}

static const Field *find_missing(const Search *search)
{
    Need era = search->structs.nmethod.immutable_data ? LATE : EARLY;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (!search->found[i] && (fields[i].need == ALWAYS || fields[i].need == era))
            return &fields[i];
    return NULL;
}

static uint64_t read_export(const ElfFile *file, const RuntimeProcess *process, const char *name)
{
    return runtime_memory_word(process->memory,
                               process->load_bias + runtime_find_export(file, name, NULL));
}

int vm_structs_read(VmStructs *out, const ElfFile *file, const RuntimeProcess *process,
                    Error *error)
{
    Search search = {.vm.memory = process->memory, .file = file, .load_bias = process->load_bias};
    read_tables(&search, read_export(file, process, "gHotSpotVMStructs"),
                read_export(file, process, "gHotSpotVMTypes"));
    /* The library's constructors fill the tables, long before the interpreter is made. */
    if (vm_word(&search.vm, search.structs.interpreter) == 0)
        return -EAGAIN;

    uint32_t version = vm_u32(&search.vm, search.structs.major_version);
    if (version < OLDEST_VERSION || version > NEWEST_VERSION)
        return ERROR(error, -ENOTSUP, "its HotSpot is not that of Java %d to %d", OLDEST_VERSION,
                     NEWEST_VERSION);
    const Field *missing = find_missing(&search);
    if (missing)
        return ERROR(error, -ENOTSUP, "the HotSpot of Java %u does not describe %s::%s", version,
                     missing->type, missing->name ?: "size");
    *out = search.structs;
    return (int)version;
}
