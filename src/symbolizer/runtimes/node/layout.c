#include "symbolizer/runtimes/node/layout.h"

#include "common/base/text.h"
#include "common/base/vec.h"
#include "symbolizer/runtimes/symbols.h"

#define VERSION(major, minor) ((major)*100 + (minor))
#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"

enum { CONSTANTS_MAX = 4096 }; /* node has about 500 */

/* What no constant gives. An isolate's offsets show in V8's builtin JSEntry and v8-internal.h. */
typedef struct Release {
    uint32_t version;
    V8IsolatePlan isolate; /* builtin, entry_sp, exit_fp, fast_call_fp, fast_call_pc */
} Release;

static const Release releases[] = {
    {VERSION(10, 2), {64, 17752, 17720, 256, 264, 0}}, /* node 18 */
    {VERSION(11, 3), {72, 416, 384, 232, 240, 0}},     /* 20 */
    {VERSION(12, 4), {80, 424, 272, 240, 248, 0}},     /* 22 */
    {VERSION(13, 6), {88, 472, 320, 296, 288, 0}},     /* 24 */
    {VERSION(14, 1), {88, 480, 328, 304, 296, 0}},     /* 25 */
    {VERSION(14, 6), {88, 480, 328, 304, 296, 0}},     /* 26 */
};

typedef struct Constant {
    const char *name; /* without "v8dbg_" */
    uint32_t value;
} Constant;

typedef struct Constants {
    VEC(Constant) all;
    const char *missing; /* one that was required, or NULL */
} Constants;

/* A variable that starts as 0 is not in the file. */
static uint32_t read_variable(const ElfFile *file, uint64_t elf_address)
{
    Cursor bytes = elf_file_bytes_from(file, elf_address);
    return cursor_u32(&bytes);
}

static int read_constants(Constants *constants, const ElfFile *file)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = elf_file_find_section(file, ".dynsym", &header);
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || constants->all.count >= CONSTANTS_MAX)
            continue;
        const char *name =
            text_after(elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: "", "v8dbg_");
        if (name)
            TRY(VEC_PUSH(&constants->all, (Constant){name, read_variable(file, symbol.st_value)}));
    }
    return 0;
}

/* A field's name ends in that of its type, which varies. So only the start is given. */
static uint32_t optional(const Constants *constants, const char *start, uint32_t otherwise)
{
    VEC_FOREACH (constant, &constants->all)
        if (text_after(constant->name, start))
            return constant->value;
    return otherwise;
}

static uint32_t required(Constants *constants, const char *start)
{
    uint32_t value = optional(constants, start, UINT32_MAX);
    if (value == UINT32_MAX)
        constants->missing = start;
    return value;
}

static void lay_out_plan(V8Plan *plan, Constants *constants, const ElfFile *file)
{
    AddressRange text = elf_file_code_range(file);
    plan->text_start = text.start;
    plan->text_end = text.end;
    plan->is_arm64 = file->header.e_machine == EM_AARCH64;

    /* On x86-64, five saved registers lie between it and the frame's two markers. */
    plan->next_exit_fp = (plan->is_arm64 ? -3 : -8) * (int32_t)sizeof(uint64_t);
    plan->function_shared = required(constants, "class_JSFunction__shared__");
    plan->shared_script = required(constants, "class_SharedFunctionInfo__script_");
    plan->script_type = (uint16_t)required(constants, "type_Script__");
    plan->debug_info_type = (uint16_t)required(constants, "type_DebugInfo__");
    plan->oddball_type = (uint16_t)required(constants, "type_Oddball__");
}

static void lay_out_functions(NodeLayout *layout, Constants *constants, uint32_t version)
{
    layout->types.shared = required(constants, "type_SharedFunctionInfo__");
    layout->types.scope_info = required(constants, "type_ScopeInfo__");
    layout->types.bytecode = required(constants, "type_BytecodeArray__");
    layout->types.interpreter_data = required(constants, "type_InterpreterData__");
    layout->types.byte_array = required(constants, "type_ByteArray__");
    layout->types.trusted_byte_array =
        optional(constants, "type_TrustedByteArray__", layout->types.byte_array);

    layout->shared_scope_info = required(constants, "class_SharedFunctionInfo__name_or_scope_");
    layout->static_initializer_kind = version < VERSION(14, 6) ? 25 : 26;
    layout->scope_variables = required(constants, "scopeinfo_idx_first_vars");
    layout->bytecode_start = required(constants, "class_BytecodeArray__data__");
    layout->bytecode_positions = version < VERSION(12, 4) ? 32 : 24;
    layout->has_breakable_positions = version >= VERSION(14, 1);
}

static void lay_out_code(NodeLayout *layout, Constants *constants, uint32_t version)
{
    layout->types.code = required(constants, "type_Code__");
    layout->types.instructions =
        optional(constants, "type_InstructionStream__", layout->types.code);

    /* The defaults are those of V8 11.3, which exports none of these. */
    layout->code.flags = optional(constants, "class_Code__flags__", 48);
    layout->code.size = optional(constants, "class_Code__instruction_size__", 56);
    layout->code.start = optional(constants, "class_Code__instruction_start__", 40);
    if (layout->types.instructions != layout->types.code)
        layout->code.instructions = optional(constants, "class_Code__instruction_stream__", 32);
    layout->code.header_bytes =
        optional(constants, "class_InstructionStream__instruction_start__", layout->code.start);
    layout->code.deoptimization = version < VERSION(12, 4) ? 16 : 8;
    layout->code.positions = layout->code.deoptimization + sizeof(uint64_t);
    layout->code.baseline_kind = required(constants, "CodeKindBaseline");

    /* And these are V8 10.2's. */
    layout->deoptimization.literals = optional(constants, "DeoptimizationDataLiteralArray", 2);
    layout->deoptimization.inlining_positions =
        optional(constants, "DeoptimizationDataInliningPositions", 7);
    layout->deoptimization.shared = layout->deoptimization.inlining_positions - 1;
}

/*
 * V8's table has a row for each scale, and is not always exported. It is known by how its rows
 * begin, which is with four prefixes and the debugger's bytecodes.
 */
static void find_bytecode_sizes(NodeLayout *layout, const ElfFile *file)
{
    static const uint8_t starts[BYTECODE_SCALES][11] = {
        {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6},
        {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9},
        {1, 1, 1, 1, 1, 5, 9, 13, 17, 11, 15},
    };
    Cursor data = elf_file_section_by_name(file, ".rodata");
    const uint8_t *first = memmem(data.next, data.left, starts[0], sizeof(starts[0]));
    size_t left = first ? data.left - (size_t)(first - data.next) : 0;
    if (left < sizeof(layout->bytecode_sizes))
        return;
    const uint8_t *second = memmem(first, UINT8_MAX + sizeof(*starts), starts[1], sizeof(*starts));
    size_t count = second ? (size_t)(second - first) : 0;
    if (memcmp(first + 2 * count, starts[2], sizeof(*starts)) != 0)
        return;
    for (size_t scale = 0; scale < BYTECODE_SCALES; scale++)
        memcpy(layout->bytecode_sizes[scale], first + scale * count, count);
}

static int find_release(const Release **out, const ElfFile *file, Error *error)
{
    uint64_t major_address = runtime_find_export(file, VERSION_SYMBOL("major"), NULL);
    uint64_t minor_address = runtime_find_export(file, VERSION_SYMBOL("minor"), NULL);
    if (major_address == 0 || minor_address == 0)
        return ERROR(error, -ENOTSUP, "this node does not export the version of its V8");
    uint32_t major = read_variable(file, major_address), minor = read_variable(file, minor_address);
    for (size_t i = 0; i < ARRAY_LEN(releases); i++)
        if (releases[i].version == VERSION(major, minor)) {
            *out = &releases[i];
            return 0;
        }
    return ERROR(error, -ENOTSUP,
                 "V8 %u.%u is not known; those of node 18, 20, 22, 24, 25 and 26 are", major,
                 minor);
}

bool node_layout_is_in(const ElfFile *file)
{
    return runtime_find_export(file, "v8dbg_off_fp_function", NULL) != 0;
}

int node_layout_read(NodeLayout *out, const ElfFile *file, Error *error)
{
    if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
        return ERROR(error, -ENOTSUP, "this node is for neither x86-64 nor arm64");
    const Release *release;
    TRY(find_release(&release, file, error));

    AUTO_VEC Constants constants = {0};
    TRY(read_constants(&constants, file));
    if (required(&constants, "TaggedSizeLog2") == 2)
        return ERROR(error, -ENOTSUP, "this node was built with pointer compression");

    NodeLayout layout = {.plan.isolate = release->isolate};
    lay_out_plan(&layout.plan, &constants, file);
    lay_out_functions(&layout, &constants, release->version);
    lay_out_code(&layout, &constants, release->version);
    if (constants.missing)
        return ERROR(error, -ENOTSUP, "this node does not export v8dbg_%s", constants.missing);
    find_bytecode_sizes(&layout, file);
    *out = layout;
    return 0;
}
