#include "symbolizer/cfi/path-x86-64.h"

#include "common/unwind/rule.h"

#if CS_API_MAJOR < 5
#define X86_INS_UD1 X86_INS_UD2B
#endif

enum { INSTRUCTION_MAX_BYTES = 15, WORD = UNWIND_WORD_BYTES };
enum { ADDEND_LIMIT = 1 << 28 }; /* larger than any frame, and far from an overflow */

/* Each register's names, the whole one first. */
static const x86_reg names[REGISTERS][5] = {
#define LEGACY(x)                                                                                  \
    {                                                                                              \
        X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H           \
    }
#define POINTER(x)                                                                                 \
    {                                                                                              \
        X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                                    \
    }
#define NUMBERED(x)                                                                                \
    {                                                                                              \
        X86_REG_R##x, X86_REG_R##x##D, X86_REG_R##x##W, X86_REG_R##x##B                            \
    }
    LEGACY(A),    LEGACY(D),    LEGACY(C),    LEGACY(B),    POINTER(SI),  POINTER(DI),
    POINTER(BP),  POINTER(SP),  NUMBERED(8),  NUMBERED(9),  NUMBERED(10), NUMBERED(11),
    NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};

bool decoder_init(Decoder *decoder, Code *code)
{
    *decoder = (Decoder){.code = code};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
        return false;
    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->instruction = cs_malloc(decoder->handle);
    return decoder->instruction;
}

void decoder_deinit(Decoder *decoder)
{
    if (decoder->instruction)
        cs_free(decoder->instruction, 1);
    cs_close(&decoder->handle);
}

void path_init(Path *path, uint64_t address)
{
    *path = (Path){.address = address};
    for (unsigned number = 0; number < REGISTERS; number++)
        path->registers[number] = value_sum(number, 0);
}

static unsigned parity_bit(Value value)
{
    return value.addend & WORD ? 2 : 1;
}

void path_note_call(Path *path)
{
    Value pointer = path->registers[RSP];
    if (pointer.kind == VALUE_SUM)
        path->call_parities[pointer.base] |= parity_bit(pointer);
}

bool path_calls_are_aligned(const Path *path, Value cfa)
{
    return cfa.kind != VALUE_SUM || (path->call_parities[cfa.base] & ~parity_bit(cfa)) == 0;
}

/* The number of a whole general register, or -1. */
static int number_of(x86_reg name)
{
    for (int number = 0; number < REGISTERS; number++)
        if (names[number][0] == name)
            return number;
    return -1;
}

static Value add(Value value, int64_t amount)
{
    if (value.kind == VALUE_UNKNOWN || amount <= -ADDEND_LIMIT || amount >= ADDEND_LIMIT ||
        llabs(value.addend + amount) >= ADDEND_LIMIT)
        return (Value){0};
    value.addend += (int32_t)amount;
    return value;
}

static Store *find_store(Path *path, Value address)
{
    for (Store *store = path->stores; store < path->stores + path->store_count; store++)
        if (value_equal(store->address, address))
            return store;
    return NULL;
}

static Value load(Path *path, Value address)
{
    const Store *store = find_store(path, address);
    if (store)
        return store->value;
    if (address.kind != VALUE_SUM)
        return (Value){0};
    return (Value){.kind = VALUE_LOADED, .base = address.base, .offset = address.addend};
}

static bool store(Path *path, Value address, Value value)
{
    Store *slot = find_store(path, address);
    if (address.kind == VALUE_UNKNOWN)
        return true;
    if (!slot && path->store_count == PATH_MAX_STORES)
        return false;
    *(slot ?: &path->stores[path->store_count++]) = (Store){address, value};
    return true;
}

static bool push(Path *path, Value value)
{
    path->is_in_epilogue = false;
    path->registers[RSP] = add(path->registers[RSP], -WORD);
    return store(path, path->registers[RSP], value);
}

static Value pop(Path *path)
{
    Value value = load(path, path->registers[RSP]);
    path->registers[RSP] = add(path->registers[RSP], WORD);
    return value;
}

static void leave(Path *path)
{
    path->registers[RSP] = path->registers[RBP];
    path->registers[RBP] = pop(path);
}

void path_leave_frame(Path *path)
{
    leave(path);
    pop(path);
    path->registers[RBX] = (Value){0};
}

static Value address_of(const Path *path, const x86_op_mem *memory)
{
    int base = number_of(memory->base);
    if (base < 0 || memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
        return (Value){0};
    return add(path->registers[base], memory->disp);
}

static Value read_operand(Path *path, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_MEM && operand->size == WORD)
        return load(path, address_of(path, &operand->mem));
    int number = operand->type == X86_OP_REG ? number_of(operand->reg) : -1;
    return number < 0 ? (Value){0} : path->registers[number];
}

static void forget_register(Path *path, x86_reg name)
{
    for (size_t number = 0; number < REGISTERS; number++)
        for (size_t i = 0; i < ARRAY_LEN(names[0]); i++)
            if (names[number][i] == name)
                path->registers[number] = (Value){0};
}

static bool forget_written_registers(Path *path, const Decoder *decoder)
{
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (cs_regs_access(decoder->handle, decoder->instruction, read, &read_count, written,
                       &written_count) != CS_ERR_OK)
        return false;
    for (size_t i = 0; i < written_count; i++)
        forget_register(path, written[i]);
    return true;
}

static void forget_scratch_registers(Path *path)
{
    static const uint8_t scratch[] = {RAX, RDX, RCX, RSI, RDI, R8, R9, R10, R11};
    for (size_t i = 0; i < ARRAY_LEN(scratch); i++)
        path->registers[scratch[i]] = (Value){0};
}

/* Of the moves to memory, only those matter that save the caller's rbp or rbx, or undo a push. */
static bool move_to_memory(Path *path, Value address, Value value)
{
    bool saves = (address.base == RSP || address.base == RBP) &&
                 (value_equal(value, value_sum(RBP, 0)) || value_equal(value, value_sum(RBX, 0)));
    return !(saves || find_store(path, address)) || store(path, address, value);
}

/* An instruction that goes on to the next. False if it cannot be followed. */
static bool compute(Path *path, const Decoder *decoder)
{
    const cs_x86 *x86 = &decoder->instruction->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    int number = x86->op_count > 0 && to->type == X86_OP_REG ? number_of(to->reg) : -1;
    Value result;
    switch (decoder->instruction->id) {
    case X86_INS_PUSH:
        return x86->prefix[2] == 0 && push(path, read_operand(path, to));
    case X86_INS_PUSHFQ:
        return push(path, (Value){0});
    case X86_INS_POP:
    case X86_INS_POPFQ:
        result = pop(path);
        if (number < 0)
            return x86->prefix[2] == 0;
        path->is_in_epilogue |=
            (number == RBX || number == RBP || number >= R12) && result.kind != VALUE_UNKNOWN;
        break;
    case X86_INS_LEAVE:
        leave(path);
        return true;
    case X86_INS_MOV:
        result = read_operand(path, from);
        if (to->type == X86_OP_MEM)
            return move_to_memory(path, address_of(path, &to->mem), result);
        break;
    case X86_INS_LEA:
        result = address_of(path, &from->mem);
        break;
    case X86_INS_ADD:
    case X86_INS_SUB:
        if (from->type != X86_OP_IMM || from->imm == INT64_MIN)
            return forget_written_registers(path, decoder);
        result = add(read_operand(path, to),
                     decoder->instruction->id == X86_INS_ADD ? from->imm : -from->imm);
        break;
    case X86_INS_SYSCALL:
        path->registers[RAX] = path->registers[RCX] = path->registers[R11] = (Value){0};
        return true;
    case X86_INS_CMP:
    case X86_INS_TEST: /* Capstone 4 has some of its forms write their register */
        return true;
    case X86_INS_ENTER:
    case X86_INS_HLT:
    case X86_INS_UD0:
    case X86_INS_UD1:
    case X86_INS_UD2:
        return false;
    default:
        return forget_written_registers(path, decoder);
    }
    if (number < 0)
        return forget_written_registers(path, decoder);
    path->registers[number] = result;
    return true;
}

static Step return_to_caller(Path *path, int64_t argument_bytes)
{
    const Store *pushed = find_store(path, path->registers[RSP]);
    if (pushed && pushed->value.kind == VALUE_UNKNOWN)
        return (Step){.flow = FLOW_DEAD_END};
    Step step = {.flow = FLOW_RETURN};
    if (pushed || argument_bytes != 0)
        step.return_address = load(path, path->registers[RSP]);
    path->registers[RSP] = add(path->registers[RSP], WORD + argument_bytes);
    return step;
}

/*
 * The indirect jumps of HotSpot, whose targets are known by convention. Its interpreter keeps rbp
 * as a frame pointer, and the caller's stack pointer in the word below.
 */
static Step jump_in_hotspot(Path *path, Code *code, uint64_t address)
{
    /* To the next bytecode, or to a method after saving the top of the stack in the frame. */
    if (code_matches(code, address, "41 ff 24 da") ||
        code_matches(code, address - 4, "4. 89 .d f0 ff 63 ..")) {
        Value frame = path->registers[RBP];
        path->registers[RSP] = load(path, add(frame, -WORD));
        path->registers[RBP] = load(path, frame);
        path->registers[RBX] = (Value){0};
        Value return_address = load(path, add(frame, WORD));
        if (return_address.kind != VALUE_UNKNOWN)
            return (Step){.flow = FLOW_RETURN, .return_address = return_address};
    }
    /* The interpreter's return. */
    if (code_matches(code, address, "41 ff e5") && path->registers[R13].kind != VALUE_UNKNOWN)
        return (Step){.flow = FLOW_RETURN, .return_address = path->registers[R13]};
    /* Its return from a native method: mov %r11, %rsp; jmp *%rdi */
    if (code_matches(code, address - 3, "49 8b e3 ff e7") &&
        path->registers[RDI].kind != VALUE_UNKNOWN)
        return (Step){.flow = FLOW_RETURN, .return_address = path->registers[RDI]};
    /* From the stub of a virtual call, to the method in rbx. */
    if (code_matches(code, address, "ff 63 .."))
        return return_to_caller(path, 0);
    return (Step){.flow = FLOW_DEAD_END};
}

static Step jump_indirectly(Path *path, Code *code, uint64_t address, const cs_x86_op *target)
{
    if (target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP) /* a tail call, by the GOT */
        return return_to_caller(path, 0);
    if (code_is_jit(code))
        return jump_in_hotspot(path, code, address);
    /* Anywhere else, it may be a switch. */
    return path->is_in_epilogue ? return_to_caller(path, 0) : (Step){.flow = FLOW_DEAD_END};
}

Step path_step(Path *path, Decoder *decoder)
{
    static const Step dead_end = {.flow = FLOW_DEAD_END};
    uint64_t address = path->address;
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    const uint8_t *next = bytes;
    size_t size = code_read(decoder->code, address, bytes, sizeof(bytes));
    cs_insn *instruction = decoder->instruction;
    /* Zeros decode as an addition, but are memory that holds no code. */
    if (code_matches(decoder->code, address, "00 00") ||
        !cs_disasm_iter(decoder->handle, &next, &size, &path->address, instruction))
        return dead_end;

    const cs_x86 *x86 = &instruction->detail->x86;
    bool has_constant = x86->op_count > 0 && x86->operands[0].type == X86_OP_IMM;
    uint64_t constant = has_constant ? (uint64_t)x86->operands[0].imm : 0;
    switch (instruction->id) {
    case X86_INS_RET:
        return return_to_caller(path, (uint16_t)constant);
    case X86_INS_CALL:
        forget_scratch_registers(path);
        path->is_in_epilogue = false;
        path->is_in_call = true;
        path->callee = constant;
        path->calls++;
        /* A call of the next instruction only pushes its address. */
        return constant == path->address ? dead_end : (Step){.flow = FLOW_CALL};
    case X86_INS_JMP:
        if (!has_constant)
            return jump_indirectly(path, decoder->code, address, &x86->operands[0]);
        path->address = constant;
        return (Step){.flow = FLOW_NEXT};
    default:
        break;
    }
    if (cs_insn_group(decoder->handle, instruction, X86_GRP_JUMP))
        return has_constant ? (Step){.flow = FLOW_BRANCH, .target = constant} : dead_end;
    bool leaves = cs_insn_group(decoder->handle, instruction, X86_GRP_RET) ||
                  cs_insn_group(decoder->handle, instruction, X86_GRP_IRET) ||
                  instruction->id == X86_INS_INT3;
    return !leaves && compute(path, decoder) ? (Step){.flow = FLOW_NEXT} : dead_end;
}
