/*
 * A frame is either interrupted, by the sample or by a signal, and then all its registers are
 * known; or it made a call, and then only those are known that the rules carry along.
 *
 * A step that needs a value which is not known ends the walk: nothing is guessed. Each step out of
 * a calling frame moves up the stack, so no stack can make the walk go round in circles.
 *
 * Where the copy does not hold the next step, the kernel's chain of frame pointers may. The walk
 * changes over to it at a frame record that both have reached, and stays on it for as long as each
 * frame's rule shows that the function keeps a frame pointer.
 */
#include "daemon/stacks/unwinder.h"

#include <string.h>

#include "common/runtime/bytecode-address.h"

enum {
    FRAME_RECORD_WORDS = 2,        /* a saved frame pointer and a return address */
    LOWEST_CODE_ADDRESS = 0x10000, /* the usual vm.mmap_min_addr */
    USER_ADDRESS_BITS = 48,        /* more only for a program that asks */
    USUAL_STACK_BYTES = 8 << 20,   /* an address further up is taken to be on another stack */
};

typedef struct Value {
    uint64_t bits;
    bool known;
} Value;

typedef struct Frame {
    uint64_t address; /* as the visitor takes it */
    uint64_t stack_pointer;
    bool stack_pointer_is_floor; /* the true one is this or higher */
    Value frame_pointer, base_pointer;

    /* NULL unless the frame was interrupted. */
    const uint8_t *registers;
    const RegisterLayout *layout;
} Frame;

typedef struct Walk {
    const Architecture *architecture;
    UnwindAbi abi;
    uint64_t word_mask, address_mask;
    const uint8_t *stack;
    uint64_t stack_address;
    size_t stack_bytes;
    Frame frame;
} Walk;

static inline uint64_t word_at(const uint8_t *words, size_t position)
{
    uint64_t word;
    memcpy(&word, words + position * UNWIND_WORD_BYTES, sizeof(word));
    return word;
}

static inline Value known(uint64_t bits)
{
    return (Value){bits, true};
}

/* NULL unless all of the bytes are in the copy. */
static inline const uint8_t *stack_at(const Walk *walk, uint64_t address, size_t size)
{
    uint64_t offset = address - walk->stack_address;
    return offset < walk->stack_bytes && size <= walk->stack_bytes - offset ? walk->stack + offset
                                                                            : NULL;
}

/* A word of 4 bytes is read as the lower half of 8, so the last of a 32-bit copy is not used. */
static inline Value read_stack(const Walk *walk, uint64_t address)
{
    const uint8_t *word = stack_at(walk, address, UNWIND_WORD_BYTES);
    return word ? known(word_at(word, 0) & walk->word_mask) : (Value){0};
}

static inline Value read_register(const Walk *walk, unsigned number)
{
    const Frame *frame = &walk->frame;
    if (number == walk->abi.stack_pointer)
        return (Value){frame->stack_pointer, !frame->stack_pointer_is_floor};
    if (number == walk->abi.frame_pointer)
        return frame->frame_pointer;
    if (number == walk->abi.base_pointer)
        return frame->base_pointer;
    if (frame->registers && number < walk->architecture->general_registers)
        return known(word_at(frame->registers, frame->layout->positions[number]));
    return (Value){0};
}

static void enter_interrupted(Walk *walk, const uint8_t *registers, const RegisterLayout *layout)
{
    walk->frame = (Frame){
        .address = word_at(registers, layout->program_counter),
        .stack_pointer = word_at(registers, layout->positions[walk->abi.stack_pointer]),
        .frame_pointer = known(word_at(registers, layout->positions[walk->abi.frame_pointer])),
        .base_pointer = known(word_at(registers, layout->positions[walk->abi.base_pointer])),
        .registers = registers,
        .layout = layout,
    };
}

/* Whether the caller's frame pointer is saved just below the return address. */
static bool has_record(const UnwindRule *rule)
{
    return rule->frame_pointer.kind == UNWIND_AT_CFA &&
           rule->return_address.kind == UNWIND_AT_CFA &&
           rule->return_address.value == rule->frame_pointer.value + 1;
}

/*
 * arm64 keeps the frame record anywhere in a frame, so a step by frame pointer loses the stack
 * pointer. The caller's own record, whose distance from its CFA the rule gives, brings it back.
 */
static Value find_cfa_by_record(const Walk *walk, const UnwindRule *rule)
{
    const Frame *frame = &walk->frame;
    if (walk->architecture->record_ends_frame || !has_record(rule) || !frame->frame_pointer.known)
        return (Value){0};
    uint64_t cfa = frame->frame_pointer.bits - rule->frame_pointer.value * UNWIND_WORD_BYTES;
    return (Value){cfa, cfa - rule->cfa_offset >= frame->stack_pointer};
}

static Value find_stored_cfa(const Walk *walk, const UnwindRule *rule)
{
    Value base = read_register(walk, rule->cfa_register);
    Value index =
        rule->cfa_index == UNWIND_NO_REGISTER ? known(0) : read_register(walk, rule->cfa_index);
    Value stored = read_stack(walk, base.bits + rule->cfa_offset + index.bits * UNWIND_WORD_BYTES);
    return (Value){stored.bits + rule->cfa_addend, base.known && index.known && stored.known};
}

static inline Value find_cfa(const Walk *walk, const UnwindRule *rule)
{
    if (rule->kind == UNWIND_STORED_CFA)
        return find_stored_cfa(walk, rule);
    Value base = read_register(walk, rule->cfa_register);
    if (!base.known && rule->cfa_register == walk->abi.stack_pointer)
        return find_cfa_by_record(walk, rule);
    return (Value){base.bits + rule->cfa_offset, base.known};
}

/* `current` is what the slot's register holds in this frame. */
static inline Value read_slot(const Walk *walk, UnwindSlot slot, uint64_t cfa, Value current)
{
    const Frame *frame = &walk->frame;
    if (slot.kind == UNWIND_IN_REGISTER)
        return read_register(walk, slot.value);
    if (slot.kind == UNWIND_LOST || (slot.kind != UNWIND_AT_CFA && !frame->frame_pointer.known))
        return (Value){0};

    uint64_t origin = slot.kind == UNWIND_AT_CFA ? cfa : frame->frame_pointer.bits;
    uint64_t address = origin + (int64_t)slot.value * walk->abi.word_bytes;
    /*
     * Compilers do not say when an epilogue has popped a register. It has if its slot is below the
     * stack pointer, or hangs from a frame pointer that is the caller's already.
     */
    bool is_callers = slot.kind == UNWIND_AT_FRAME_POINTER && origin >= cfa;
    if (frame->registers && (address < frame->stack_pointer || is_callers))
        return current;
    return read_stack(walk, address);
}

static inline bool step_by_cfa(Walk *walk, const UnwindRule *rule)
{
    Frame *frame = &walk->frame;
    Value cfa = find_cfa(walk, rule);
    if (!cfa.known || cfa.bits < frame->stack_pointer ||
        (cfa.bits == frame->stack_pointer && !frame->registers))
        return false;

    Value link = frame->registers ? read_register(walk, walk->abi.link) : (Value){0};
    Value return_address = read_slot(walk, rule->return_address, cfa.bits, link);
    /* Only an interrupted frame may lie outside the copy, or the walk might never end. */
    if (!return_address.known ||
        (!frame->registers && frame->stack_pointer - walk->stack_address >= walk->stack_bytes))
        return false;

    *frame = (Frame){
        .address = (return_address.bits & walk->address_mask) - 1,
        .stack_pointer = cfa.bits,
        .frame_pointer = read_slot(walk, rule->frame_pointer, cfa.bits, frame->frame_pointer),
        .base_pointer = read_slot(walk, rule->base_pointer, cfa.bits, frame->base_pointer),
    };
    return true;
}

/* The register of the bytecode is lent out at times, and then lies far from the saved value. */
static uint64_t find_bytecode_address(const Walk *walk, const UnwindRule *rule, uint64_t origin)
{
    Value method = read_slot(walk, rule->method, origin, (Value){0});
    Value saved = read_slot(walk, rule->bytecode, origin, (Value){0});
    Value newer = read_register(walk, rule->bytecode_register);
    bool is_near = saved.bits != 0 && newer.bits - saved.bits + UINT16_MAX <= 2 * UINT16_MAX;
    return bytecode_address(method.bits, newer.known && is_near ? newer.bits : saved.bits);
}

static bool step_in_hotspot(Walk *walk, const UnwindRule *rule, const UnwindVisitor *visitor)
{
    Frame *frame = &walk->frame;
    Value origin = read_register(walk, rule->cfa_register);
    if (!origin.known || origin.bits < frame->stack_pointer ||
        (!frame->registers && !stack_at(walk, frame->stack_pointer, 1)))
        return false;
    uint64_t interpreted = find_bytecode_address(walk, rule, origin.bits);
    if (interpreted != 0 && visitor->interprets)
        visitor->interprets(visitor->context, interpreted);

    Value return_address = read_slot(walk, rule->return_address, origin.bits, (Value){0});
    if (!return_address.known)
        return false;
    /* On arm64 a frame may lie in room that its interpreted caller has reserved, but not used. */
    Value sender = read_slot(walk, rule->sender_sp, origin.bits, (Value){0});
    uint64_t floor = frame->stack_pointer + (frame->registers ? 0 : UNWIND_WORD_BYTES);
    *frame = (Frame){
        .address = (return_address.bits & walk->address_mask) - 1,
        .stack_pointer = MAX(sender.bits, floor),
        .stack_pointer_is_floor = sender.bits < floor,
        .frame_pointer = read_slot(walk, rule->frame_pointer, origin.bits, (Value){0}),
    };
    return true;
}

typedef struct FrameRecord {
    uint64_t frame_pointer, return_address;
} FrameRecord;

static uint64_t record_bytes(const Walk *walk)
{
    return FRAME_RECORD_WORDS * (uint64_t)walk->abi.word_bytes;
}

static bool read_record(const Walk *walk, uint64_t address, FrameRecord *out)
{
    Value pointer = read_stack(walk, address);
    Value return_address = read_stack(walk, address + walk->abi.word_bytes);
    *out = (FrameRecord){pointer.bits, return_address.bits & walk->address_mask};
    return pointer.known && return_address.known;
}

static bool step_by_frame_pointer(Walk *walk)
{
    Value pointer = walk->frame.frame_pointer;
    FrameRecord record;
    if (!pointer.known || !read_record(walk, pointer.bits, &record) ||
        pointer.bits < walk->frame.stack_pointer || pointer.bits % walk->abi.word_bytes != 0)
        return false;

    walk->frame = (Frame){
        .address = record.return_address - 1,
        .stack_pointer = pointer.bits + record_bytes(walk),
        .stack_pointer_is_floor = !walk->architecture->record_ends_frame,
        .frame_pointer = known(record.frame_pointer),
    };
    return true;
}

/*
 * If a function has no frame pointer, the register holds that of some caller, and the step would
 * skip the functions in between. Their return addresses would then lie below the frame record.
 */
static bool may_skip_caller(const Walk *walk, const UnwindVisitor *visitor)
{
    uint64_t record = walk->frame.frame_pointer.bits;
    if (!visitor->is_code || !stack_at(walk, record, record_bytes(walk)))
        return true;
    for (uint64_t address = walk->frame.stack_pointer; address < record;
         address += UNWIND_WORD_BYTES) {
        Value word = read_stack(walk, address);
        if (!word.known || visitor->is_code(visitor->context, word.bits & walk->address_mask))
            return true;
    }
    return false;
}

/*
 * HotSpot's interpreter puts a method's locals above its frame record, and its caller's stack
 * pointer in the word below. After a frame that looks so, the stack pointer is not known.
 */
static bool step_by_likely_frame_pointer(Walk *walk, const UnwindVisitor *visitor)
{
    Frame *frame = &walk->frame;
    Value below = read_stack(walk, frame->frame_pointer.bits - UNWIND_WORD_BYTES);
    if (may_skip_caller(walk, visitor) || !step_by_frame_pointer(walk))
        return false;
    frame->stack_pointer_is_floor |=
        below.bits > frame->stack_pointer && below.bits - frame->stack_pointer < USUAL_STACK_BYTES;
    return true;
}

static bool step_over_signal(Walk *walk)
{
    const RegisterLayout *layout = &walk->architecture->signal;
    size_t offset = walk->architecture->signal_offset_bytes;
    uint64_t address = walk->frame.stack_pointer;
    const uint8_t *saved = stack_at(walk, address, offset + layout->count * UNWIND_WORD_BYTES);
    if (!saved || layout->count == 0 || walk->frame.stack_pointer_is_floor)
        return false;

    enter_interrupted(walk, saved + offset, layout);
    /* A handler may have a stack of its own, and then that is all that was copied. */
    if (walk->frame.stack_pointer <= address)
        walk->stack_bytes = 0;
    return true;
}

static bool step_out_of_leaf(Walk *walk)
{
    UnwindRule rule = unwind_rule_at_entry(&walk->abi);
    return walk->frame.registers && step_by_cfa(walk, &rule);
}

static inline bool step(Walk *walk, const UnwindRule *rule, const UnwindVisitor *visitor)
{
    switch (rule->kind) {
    case UNWIND_CFA:
    case UNWIND_STORED_CFA:
        return step_by_cfa(walk, rule);
    case UNWIND_FRAME_POINTER:
        return step_by_frame_pointer(walk);
    case UNWIND_LIKELY_FRAME_POINTER:
        return step_by_likely_frame_pointer(walk, visitor);
    case UNWIND_HOTSPOT:
        return step_in_hotspot(walk, rule, visitor);
    case UNWIND_SIGNAL:
        return step_over_signal(walk);
    case UNWIND_CLONE:
        return step_out_of_leaf(walk);
    default:
        return false;
    }
}

static inline bool is_root(const Walk *walk, const UnwindRule *rule)
{
    if (rule->kind != UNWIND_CLONE)
        return rule->kind == UNWIND_ROOT;
    Value result = read_register(walk, 0);
    return result.known && result.bits == 0;
}

/* Every return address still to come is among the words above the current frame. */
static void guess_callers(const Walk *walk, const UnwindVisitor *visitor)
{
    uint64_t address = walk->frame.stack_pointer;
    for (Value word; (word = read_stack(walk, address)).known; address += walk->abi.word_bytes) {
        uint64_t target = word.bits & walk->address_mask;
        if (target > LOWEST_CODE_ADDRESS && target >> USER_ADDRESS_BITS == 0 &&
            !stack_at(walk, target, 1) && !visitor->guess(visitor->context, target - 1))
            return;
    }
}

static bool is_interpreted_frame(const Walk *walk, const UnwindRule *rule)
{
    return rule->kind == UNWIND_HOTSPOT && rule->cfa_register == walk->abi.frame_pointer;
}

/* The size of a copy that holds the frame, or 0 if that is unknown or the copy is large enough. */
static uint64_t needed_bytes(const Walk *walk, const UnwindRule *rule)
{
    Value top = {0};
    if (rule->kind == UNWIND_CFA || rule->kind == UNWIND_STORED_CFA)
        top = find_cfa(walk, rule);
    if ((rule->kind == UNWIND_FRAME_POINTER || rule->kind == UNWIND_LIKELY_FRAME_POINTER ||
         is_interpreted_frame(walk, rule)) &&
        walk->frame.frame_pointer.known)
        top = known(walk->frame.frame_pointer.bits + record_bytes(walk));
    uint64_t bytes = top.bits - walk->stack_address;
    return top.known && bytes > walk->stack_bytes && bytes <= USUAL_STACK_BYTES ? bytes : 0;
}

/*
 * Whether the rule shows that, during a call, the frame pointer points to the frame's own record.
 */
static bool keeps_frame_pointer(const Walk *walk, const UnwindRule *rule)
{
    UnwindSlot saved = rule->frame_pointer;
    if (rule->kind != UNWIND_CFA && rule->kind != UNWIND_STORED_CFA)
        return rule->kind == UNWIND_FRAME_POINTER;
    /* gcc realigns a frame, and then builds a record with a copy of the return address. */
    if (rule->kind == UNWIND_STORED_CFA)
        return rule->cfa_register == walk->abi.frame_pointer &&
               saved.kind == UNWIND_AT_FRAME_POINTER && saved.value == 0;

    if (!has_record(rule))
        return false;
    if (rule->cfa_register == walk->abi.frame_pointer)
        return rule->cfa_offset == -saved.value * walk->abi.word_bytes;
    /* On x86 any function may push rbp first. On arm64 that pair is what makes a record. */
    return (rule->flags & UNWIND_KEEPS_FRAME_POINTER) || !walk->architecture->record_ends_frame;
}

/* The same for the current frame. It may be in a prologue, but its frame pointer can be checked. */
static bool points_to_own_record(const Walk *walk, const UnwindRule *rule)
{
    Value pointer = walk->frame.frame_pointer;
    if (!pointer.known || rule->kind != UNWIND_CFA)
        return pointer.known && keeps_frame_pointer(walk, rule);
    Value cfa = find_cfa(walk, rule);
    return cfa.known && has_record(rule) &&
           pointer.bits == cfa.bits + (int64_t)rule->frame_pointer.value * walk->abi.word_bytes;
}

static inline Walk start_walk(const UnwindInput *input)
{
    const Architecture *architecture = input->architecture ?: architecture_native();
    Walk walk = {
        .architecture = architecture,
        .abi = *architecture->abi,
        .word_mask = architecture->abi->word_bytes == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX,
        .address_mask = architecture_address_mask(architecture),
        .stack = input->stack,
    };
    enter_interrupted(&walk, (const uint8_t *)input->registers, &architecture->sample);
    walk.stack_address = walk.frame.stack_pointer;
    walk.stack_bytes = MIN(input->stack_bytes, UINT64_MAX - walk.stack_address);
    return walk;
}

/*
 * The position in the chain of the return address in that record, or 0 if the kernel did not pass
 * it. The chain has no addresses of records, so the kernel's walk is repeated in the copy. The
 * position is the chain's length if the kernel stopped just before the record.
 */
static size_t find_in_chain(const UnwindInput *input, uint64_t record_address)
{
    Walk walk = start_walk(input);
    uint64_t address = walk.frame.frame_pointer.bits;
    for (size_t position = 1; position <= input->chain_length; position++) {
        if (address == record_address)
            return position;
        FrameRecord record;
        if (position == input->chain_length || !read_record(&walk, address, &record) ||
            record.return_address != (input->chain[position] & walk.address_mask))
            break;
        address = record.frame_pointer;
    }
    return 0;
}

static uint64_t call_in_chain(const Walk *walk, const UnwindInput *input, size_t position)
{
    return (input->chain[position] & walk->address_mask) - 1;
}

/* Whether the frame pointer may be followed now. If that skips a caller, the visitor is told. */
static bool pass_switch_of_stacks(const UnwindRule *rule, const UnwindVisitor *visitor)
{
    return (rule->flags & UNWIND_KEEPS_FRAME_POINTER) ||
           (visitor->unknown_frame && visitor->unknown_frame(visitor->context));
}

/* Goes on from the current frame, whose step by `rule` has failed. */
static UnwindResult continue_by_chain(const Walk *walk, const UnwindRule *rule,
                                      const UnwindInput *input, const UnwindVisitor *visitor)
{
    size_t position =
        points_to_own_record(walk, rule) ? find_in_chain(input, walk->frame.frame_pointer.bits) : 0;
    if (position == 0)
        return UNWIND_STOPPED_EARLY;

    for (; position < input->chain_length; position++) {
        if (input->out_frame_sp)
            *input->out_frame_sp = script_stack_frame_sp(input->script, position);
        rule = visitor->frame(visitor->context, call_in_chain(walk, input, position));
        if (!rule)
            return UNWIND_STOPPED_EARLY;
        if (rule->kind == UNWIND_ROOT)
            return UNWIND_REACHED_ROOT;
        if (rule->kind == UNWIND_PENDING) {
            while (visitor->guess && ++position < input->chain_length &&
                   visitor->guess(visitor->context, call_in_chain(walk, input, position)))
                continue;
            return UNWIND_NEEDS_RULE;
        }
        if (rule->kind == UNWIND_SWITCHED_STACK ? !pass_switch_of_stacks(rule, visitor)
                                                : !keeps_frame_pointer(walk, rule))
            return UNWIND_STOPPED_EARLY;
    }
    return UNWIND_USED_UP_CHAIN;
}

UnwindResult unwind_stack(const UnwindInput *input, const UnwindVisitor *visitor)
{
    static const UnwindRule by_frame_pointer = {.kind = UNWIND_FRAME_POINTER};

    Walk walk = start_walk(input);
    for (bool first = true;; first = false) {
        if (input->out_frame_sp)
            *input->out_frame_sp = walk.frame.stack_pointer;
        const UnwindRule *rule = visitor->frame(visitor->context, walk.frame.address);
        if (!rule)
            return UNWIND_STOPPED_EARLY;
        if (rule->kind == UNWIND_PENDING) {
            if (visitor->guess && (!first || (rule->flags & UNWIND_FROM_CODE)))
                guess_callers(&walk, visitor);
            return UNWIND_NEEDS_RULE;
        }
        if (is_root(&walk, rule))
            return UNWIND_REACHED_ROOT;
        /* Its step calls the visitor, after which the visitor's own rule no longer holds. */
        UnwindRule copy;
        if (rule->kind == UNWIND_HOTSPOT) {
            copy = *rule;
            rule = &copy;
        }
        if (step(&walk, rule, visitor))
            continue;

        if (rule->kind == UNWIND_SWITCHED_STACK && pass_switch_of_stacks(rule, visitor)) {
            rule = &by_frame_pointer;
            if (step_by_frame_pointer(&walk))
                continue;
        }
        if (input->out_needed_bytes)
            *input->out_needed_bytes = needed_bytes(&walk, rule);
        return continue_by_chain(&walk, rule, input, visitor);
    }
}
