/*
 * Finds what lies at an address in HotSpot's code cache. That is a few heaps of blobs. A blob is a
 * compiled method, which is called an nmethod, or holds stubs, or the whole interpreter.
 */
#pragma once

#include "common/base/vec.h"
#include "symbolizer/runtimes/java/vm-structs.h"

typedef enum BlobKind {
    BLOB_METHOD,
    BLOB_NATIVE_METHOD, /* the wrapper that calls it */
    BLOB_INTERPRETER,
    BLOB_ADAPTER,  /* moves arguments between the interpreter's places and compiled code's */
    BLOB_DISPATCH, /* only finds a method and jumps to it */
    BLOB_STUBS,    /* anything else */
} BlobKind;

typedef struct Blob {
    BlobKind kind;
    VmText name;
    uint64_t address;
    AddressRange code;
    uint32_t frame_bytes;    /* with the return address; 0 if it has no one size */
    uint64_t frame_complete; /* the address after the prologue */

    /* Of an nmethod. Its body is followed by stubs for its calls, and then by handlers. */
    uint64_t method, stubs, handlers;
    uint32_t compile_id;
} Blob;

/* Returns 0, -ENOENT for an address that is in no blob, or -ENOEXEC for one outside its code. */
int code_cache_find(const Vm *vm, uint64_t runtime_address, Blob *out);

static inline bool blob_is_nmethod(const Blob *blob)
{
    return blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD;
}

/* The parts of the interpreter that methods are entered by. All zeros is not yet read. */
typedef struct MethodEntries {
    VEC(AddressRange) codelets;
} MethodEntries;

/* It leaves none if that fails. */
void method_entries_read(MethodEntries *entries, const Vm *vm);

/* The one that holds an address of the interpreter, or else an empty range. */
AddressRange method_entries_find(const MethodEntries *entries, uint64_t runtime_address);
