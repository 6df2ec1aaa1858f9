#include "symbolizer/runtimes/java/code-cache.h"

#include "common/base/text.h"

enum { HEAPS_MAX = 3 };           /* for stubs, for code that is being profiled, and for the rest */
enum { SEGMENT_FREE = 0xff };     /* any other entry of the map is a distance back, or 0 */
enum { SEGMENT_MAX_HOPS = 4096 }; /* a hop is up to 254 segments, but merged blocks have more */
enum { SEGMENT_MAX_LOG2 = 16 };
enum { FRAME_MAX_WORDS = 1 << 20 };
enum { CODELETS_MAX = 1024 }; /* there are about 280 */

static const struct {
    const char *name;
    BlobKind kind;
} kinds[] = {
    {"nmethod", BLOB_METHOD},
    {"native nmethod", BLOB_NATIVE_METHOD},
    {"Interpreter", BLOB_INTERPRETER},
    {"I2C/C2I adapters", BLOB_ADAPTER},
    {"vtable chunks", BLOB_DISPATCH},
    {"InlineCacheBuffer", BLOB_DISPATCH},
    {"MethodHandles adapters", BLOB_DISPATCH},
};

static BlobKind kind_of(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (text_equal(name, kinds[i].name))
            return kinds[i].kind;
    return BLOB_STUBS;
}

/* The address of the blob in the block around an address, or 0. */
static uint64_t find_in_heap(const Vm *vm, uint64_t heap, uint64_t runtime_address)
{
    const VmStructs *s = vm->structs;
    AddressRange space = {vm_word(vm, heap + s->heap.memory + s->space.low),
                          vm_word(vm, heap + s->heap.memory + s->space.high)};
    uint32_t shift = vm_u32(vm, heap + s->heap.log2_segment_size);
    if (!range_has(space, runtime_address) || shift > SEGMENT_MAX_LOG2)
        return 0;

    uint64_t map = vm_word(vm, heap + s->heap.segment_map + s->space.low);
    uint64_t segment = (runtime_address - space.start) >> shift;
    for (unsigned hops = 0; hops < SEGMENT_MAX_HOPS; hops++) {
        uint8_t back = vm_u8(vm, map + segment);
        if (back == SEGMENT_FREE || back > segment)
            break;
        if (back == 0) {
            uint64_t block = space.start + (segment << shift);
            return vm_u8(vm, block + s->block.used) ? block + s->block.bytes : 0;
        }
        segment -= back;
    }
    return 0;
}

static uint64_t find_blob(const Vm *vm, uint64_t runtime_address)
{
    uint64_t array = vm_word(vm, vm->structs->heaps);
    uint64_t heaps = vm_word(vm, array + vm->structs->array.data);
    size_t count = MIN(vm_u32(vm, array + vm->structs->array.length), (uint32_t)HEAPS_MAX);
    uint64_t blob = 0;
    for (size_t i = 0; i < count && blob == 0; i++)
        blob = find_in_heap(vm, vm_word(vm, heaps + i * sizeof(uint64_t)), runtime_address);
    return blob;
}

static void read_nmethod(const Vm *vm, Blob *blob)
{
    const VmStructs *s = vm->structs;
    blob->method = vm_word(vm, blob->address + s->nmethod.method);
    blob->compile_id = vm_u32(vm, blob->address + s->nmethod.compile_id);
    blob->stubs = blob->handlers = blob->code.end;
    if (blob->kind == BLOB_METHOD) {
        blob->stubs = blob->address + vm_u32(vm, blob->address + s->nmethod.stub_offset);
        blob->handlers = blob->address + vm_u32(vm, blob->address + s->nmethod.exception_offset);
    }
}

int code_cache_find(const Vm *vm, uint64_t runtime_address, Blob *out)
{
    const VmStructs *s = vm->structs;
    uint64_t address = find_blob(vm, runtime_address);
    if (address == 0)
        return -ENOENT;

    Blob blob = {.address = address, .name = vm_text(vm, vm_word(vm, address + s->blob.name))};
    blob.kind = kind_of(blob.name.text);
    blob.code.start = s->blob.code_begin ? vm_word(vm, address + s->blob.code_begin)
                                         : address + vm_u32(vm, address + s->blob.code_offset);
    blob.code.end = address + vm_u32(vm, address + s->blob.data_offset);
    if (blob.name.text[0] == '\0')
        return -ENOENT;
    if (!range_has(blob.code, runtime_address))
        return -ENOEXEC;

    uint32_t frame_words = vm_u32(vm, address + s->blob.frame_size);
    blob.frame_bytes = frame_words <= FRAME_MAX_WORDS ? frame_words * UNWIND_WORD_BYTES : 0;
    int16_t prologue_bytes = (int16_t)vm_u16(vm, address + s->blob.frame_complete);
    blob.frame_complete = blob.code.start + (uint64_t)MAX(prologue_bytes, 0);
    if (blob_is_nmethod(&blob))
        read_nmethod(vm, &blob);
    *out = blob;
    return runtime_memory_failure(vm->memory);
}

/*
 * The interpreter is a queue of codelets, which is complete before any of it runs. Those of the
 * bytecodes start with "nop", and come after the entries.
 */
void method_entries_read(MethodEntries *entries, const Vm *vm)
{
    const VmStructs *s = vm->structs;
    uint64_t queue = vm_word(vm, s->interpreter);
    uint64_t codelet = vm_word(vm, queue + s->queue.buffer);
    uint64_t end = codelet + vm_u32(vm, queue + s->queue.end);
    for (unsigned count = 0; count < CODELETS_MAX && codelet < end; count++) {
        AddressRange range = {codelet, codelet + vm_u32(vm, codelet + s->codelet.size)};
        VmText description = vm_text(vm, vm_word(vm, codelet + s->codelet.description));
        if (range.end == range.start || runtime_memory_failure(vm->memory) ||
            (strstr(description.text, "method entry point") &&
             VEC_PUSH(&entries->codelets, range) < 0)) {
            entries->codelets.count = 0;
            return;
        }
        if (text_equal(description.text, "nop") && entries->codelets.count > 0)
            return;
        codelet = range.end;
    }
}

AddressRange method_entries_find(const MethodEntries *entries, uint64_t runtime_address)
{
    VEC_FOREACH (codelet, &entries->codelets)
        if (range_has(*codelet, runtime_address))
            return *codelet;
    return (AddressRange){0};
}
