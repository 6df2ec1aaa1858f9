/*
 * An nmethod has a sorted array of PcDescs, each for the address after an instruction. A PcDesc
 * points into a stream of scopes. A scope has the position of its caller's scope, the number of its
 * method in the nmethod's metadata, and a bytecode index.
 */
#include "symbolizer/runtimes/java/scopes.h"

#include "common/base/sort.h"
#include "symbolizer/runtimes/java/methods.h"
#include "symbolizer/runtimes/java/stream.h"

typedef struct Tables {
    AddressRange pc_descs;
    uint64_t scopes, metadata;
} Tables;

static Tables find_tables(const Vm *vm, uint64_t nmethod)
{
    const VmStructs *s = vm->structs;
    uint32_t pcs_offset = vm_u32(vm, nmethod + s->nmethod.pcs_offset);
    if (!s->nmethod.immutable_data)
        return (Tables){
            .pc_descs = {nmethod + pcs_offset,
                         nmethod + vm_u32(vm, nmethod + s->nmethod.dependencies_offset)},
            .scopes = vm_word(vm, nmethod + s->nmethod.scopes_begin),
            .metadata = nmethod + vm_u32(vm, nmethod + s->nmethod.metadata_offset),
        };

    uint64_t data = vm_word(vm, nmethod + s->nmethod.immutable_data);
    uint64_t scopes = data + vm_u32(vm, nmethod + s->nmethod.scopes_offset);
    return (Tables){
        .pc_descs = {data + pcs_offset, scopes},
        .scopes = scopes,
        .metadata = vm_word(vm, nmethod + s->blob.mutable_data) +
                    vm_u32(vm, nmethod + s->blob.relocation_size),
    };
}

/* The address of the first PcDesc beyond an offset in the code, or 0. */
static uint64_t find_pc_desc(const Vm *vm, AddressRange pc_descs, int64_t code_offset)
{
    const VmStructs *s = vm->structs;
    uint64_t bytes = MAX(s->pc_desc.bytes, UINT64_C(1));
    uint64_t count = (pc_descs.end - pc_descs.start) / bytes;
    uint64_t offsets = pc_descs.start + s->pc_desc.pc_offset;
    size_t first =
        PARTITION_POINT(i, count, (int32_t)vm_u32(vm, offsets + i * bytes) <= code_offset);
    return first < count ? pc_descs.start + first * bytes : 0;
}

/* Returns 0 for a chain that is too long, or does not end at the nmethod's own method. */
static size_t read_scopes(const Vm *vm, const Blob *nmethod, uint64_t runtime_address, Scope *out)
{
    Tables tables = find_tables(vm, nmethod->address);
    uint64_t pc_desc =
        find_pc_desc(vm, tables.pc_descs, (int64_t)(runtime_address - nmethod->code.start));
    uint32_t position = vm_u32(vm, pc_desc + vm->structs->pc_desc.scope_offset);
    size_t count = 0;
    for (; position != 0 && count < SCOPES_MAX; count++) {
        Stream stream = {vm, tables.scopes + position};
        position = stream_unsigned(&stream);
        uint64_t number = stream_unsigned(&stream);
        out[count].method = vm_word(vm, tables.metadata + (number - 1) * sizeof(uint64_t));
        /* It is one more than the index, and 0 at the method's entry. */
        uint32_t bci = stream_unsigned(&stream);
        out[count].bci = bci - (bci > 0);
    }
    return position == 0 && count > 0 && out[count - 1].method == nmethod->method ? count : 0;
}

size_t scopes_find(const Vm *vm, const Blob *nmethod, uint64_t runtime_address,
                   Scope out[SCOPES_MAX])
{
    bool in_prologue = runtime_address < nmethod->frame_complete;
    bool is_described =
        nmethod->kind == BLOB_METHOD && !in_prologue && runtime_address < nmethod->stubs;
    size_t count = is_described ? read_scopes(vm, nmethod, runtime_address, out) : 0;
    if (count == 0)
        out[count++] = (Scope){nmethod->method, in_prologue ? 0 : BCI_UNKNOWN};
    return count;
}

bool scopes_end_at(const Vm *vm, const Blob *nmethod, uint64_t runtime_address)
{
    uint32_t offset = (uint32_t)(runtime_address - nmethod->code.start);
    uint64_t pc_desc =
        find_pc_desc(vm, find_tables(vm, nmethod->address).pc_descs, (int64_t)offset - 1);
    return vm_u32(vm, pc_desc + vm->structs->pc_desc.pc_offset) == offset;
}
