/*
 * Where one build of V8 keeps what is read. Most of it comes from the `v8dbg_` constants that node
 * exports for debuggers, and the rest from its version. Offsets are in bytes.
 */
#pragma once

#include "common/base/error.h"
#include "common/runtime/v8-plan.h"
#include "symbolizer/elf/elf-file.h"

enum { BYTECODE_SCALES = 3 }; /* operands are single, double or quadruple */

typedef struct NodeLayout {
    V8Plan plan; /* with ELF addresses */

    struct {
        uint32_t shared, scope_info, bytecode, interpreter_data, code;
        uint32_t instructions; /* what holds machine code: an InstructionStream, or once the Code */
        uint32_t byte_array, trusted_byte_array;
    } types;

    uint32_t shared_scope_info;
    uint32_t static_initializer_kind; /* the first such kind of function */
    uint32_t scope_variables;         /* the first slot after a ScopeInfo's fixed ones */
    uint32_t bytecode_positions, bytecode_start;

    struct {
        uint32_t deoptimization, positions, flags, size;
        uint32_t start;        /* of the pointer to the instructions */
        uint32_t instructions; /* 0 where they are in the Code itself */
        uint32_t header_bytes; /* of the object that holds the instructions */
        uint32_t baseline_kind;
    } code;

    struct {
        uint32_t literals, shared, inlining_positions; /* indices */
    } deoptimization;

    bool has_breakable_positions;

    /* By scale and opcode. They are 0 for no such bytecode, and all 0 if they were not found. */
    uint8_t bytecode_sizes[BYTECODE_SCALES][UINT8_MAX + 1];
} NodeLayout;

bool node_layout_is_in(const ElfFile *file);

/* -ENOTSUP comes with a sentence. */
int node_layout_read(NodeLayout *out, const ElfFile *file, Error *error);
