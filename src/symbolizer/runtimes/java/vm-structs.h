/*
 * Where HotSpot keeps what. It describes its own types for debuggers, in the tables that it exports
 * as gHotSpotVMStructs and gHotSpotVMTypes, so no offset here depends on a version or a build.
 */
#pragma once

#include "symbolizer/runtimes/runtime.h"

/*
 * A member has the offset of a field, the runtime address of a static one, or the size of a type.
 * Where versions differ, it is 0 in those that lack the field.
 */
typedef struct VmStructs {
    uint64_t major_version, heaps, interpreter, perf_start, perf_top; /* the static ones */
    struct {
        uint64_t length, data;
    } array;
    struct {
        uint64_t memory, segment_map, log2_segment_size;
    } heap;
    struct {
        uint64_t low, high;
    } space;
    struct {
        uint64_t used, bytes;
    } block;
    struct {
        uint64_t name, frame_size, frame_complete, data_offset;
        uint64_t code_begin;                                 /* until Java 22 */
        uint64_t code_offset, mutable_data, relocation_size; /* later */
    } blob;
    struct {
        uint64_t method, compile_id, stub_offset, exception_offset, pcs_offset;
        uint64_t metadata_offset, scopes_begin, dependencies_offset; /* until Java 22 */
        uint64_t immutable_data, scopes_offset;                      /* later */
    } nmethod;
    struct {
        uint64_t pc_offset, scope_offset, bytes;
    } pc_desc;
    struct {
        uint64_t buffer, end;
    } queue;
    struct {
        uint64_t size, description;
    } codelet;
    struct {
        uint64_t const_method;
    } method;
    struct {
        uint64_t constants, size, flags, code_size, name_index, bytes;
    } const_method;
    struct {
        uint64_t holder, length, source_file_index, bytes;
    } pool;
    struct {
        uint64_t name, constants, source_file_index; /* Java 15 moved the last to the pool */
    } klass;
    struct {
        uint64_t length, body;
    } symbol;
} VmStructs;

/* One JVM, for the time of a request. */
typedef struct Vm {
    RuntimeMemory *memory;
    const VmStructs *structs;
    unsigned version;
} Vm;

bool vm_structs_are_in(const ElfFile *file);

/* Returns the major version, -EAGAIN for a JVM that has yet to start, or -ENOTSUP. */
int vm_structs_read(VmStructs *out, const ElfFile *file, const RuntimeProcess *process,
                    Error *error);

/* These give 0 where the memory cannot be read. */
static inline uint64_t vm_word(const Vm *vm, uint64_t runtime_address)
{
    return runtime_memory_word(vm->memory, runtime_address);
}

static inline uint32_t vm_u32(const Vm *vm, uint64_t runtime_address)
{
    return (uint32_t)runtime_memory_number(vm->memory, runtime_address, sizeof(uint32_t));
}

static inline uint16_t vm_u16(const Vm *vm, uint64_t runtime_address)
{
    return (uint16_t)runtime_memory_number(vm->memory, runtime_address, sizeof(uint16_t));
}

static inline uint8_t vm_u8(const Vm *vm, uint64_t runtime_address)
{
    return (uint8_t)runtime_memory_number(vm->memory, runtime_address, sizeof(uint8_t));
}

enum { VM_TEXT_BYTES = 80 }; /* for the name of a type, a field, a stub or a counter */

typedef struct VmText {
    char text[VM_TEXT_BYTES];
} VmText;

/* The start of a C string, or "". */
VmText vm_text(const Vm *vm, uint64_t runtime_address);
