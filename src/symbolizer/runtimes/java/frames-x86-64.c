/*
 * HotSpot's assembler always emits the same few sequences to build and remove frames. An address
 * that was interrupted starts an instruction, so the bytes around it show if it lies in one.
 */
#include "symbolizer/runtimes/java/frames.h"

#include "symbolizer/cfi/lookahead.h"

enum { RAX = 0, RBX = 3, RDI = 5, RBP = 6, RSP = 7, R11 = 11, R13 = 13 };
enum { FRAME_BYTECODE = -8 };
enum { STEPS_MAX = 6 };

static const UnwindAbi *const abi = &unwind_abi_x86_64;

/* Where the caller's values are when an instruction is about to run. */
typedef enum State {
    UNMATCHED,
    NO_FRAME,
    PUSHED,    /* the frame record, and nothing else */
    ALLOCATED, /* the whole frame, but rbp is yet to be saved in it */
    WHOLE,
    POPPED_TO_RAX, /* the return address */

    /* The caller's stack pointer is in a register, as the arguments have been moved. */
    MOVED_ON_TOP, /* so has the return address, to the top of the stack */
    MOVED_IN_RAX,
} State;

typedef struct Sequence {
    struct {
        const char *pattern; /* one instruction, or the end of the one before the sequence */
        State state;
    } steps[STEPS_MAX];
} Sequence;

#define PROBE "89 84 24 00 .0 f. ff" /* mov %eax, -N(%rsp) */
#define ENTER "48 8b ec"             /* mov %rsp, %rbp */
#define RETURN_IF_NOT_ABOVE                                                                        \
    {"0f 87 .. .. .. ..", NO_FRAME},                                                               \
    {                                                                                              \
        "c3", NO_FRAME                                                                             \
    }
#define SAVE_POLL_ADDRESS                                                                          \
    {"4d 89 97 .. .. 00 00", NO_FRAME},                                                            \
    {                                                                                              \
        "e9", NO_FRAME                                                                             \
    }

static const Sequence in_nmethods[] = {
    /* Prologues. A method that is retired gets a jump over the start of its probe. */
    {{{PROBE, NO_FRAME}}},
    {{{"f. ff", UNMATCHED}, {"55", NO_FRAME}, {"48 8. ec", PUSHED}}},
    {{{"f. ff 55 " ENTER, UNMATCHED}, {"48 8. ec", PUSHED}}},
    {{{"48 81 ec .. .. .. 00", UNMATCHED}, {"48 89 6c 24", ALLOCATED}}},

    /* Epilogues, with Java 11's poll for a safepoint, with later ones, or for an exception. */
    {{{"5d", PUSHED},
      {"4d 8b 97 .. .. 00 00", NO_FRAME},
      {"41 85 02", NO_FRAME},
      {"c3", NO_FRAME}}},
    {{{"5d", PUSHED}, {"49 3b a7 .. .. 00 00", NO_FRAME}, RETURN_IF_NOT_ABOVE}},
    {{{"5d", PUSHED}, {"49 3b 67 ..", NO_FRAME}, RETURN_IF_NOT_ABOVE}},
    {{{"48 83 c4 ..", WHOLE}, {"5d", PUSHED}, {"e9", NO_FRAME}}},
    {{{"48 81 c4 .. .. .. 00", WHOLE}, {"5d", PUSHED}, {"e9", NO_FRAME}}},
    {{{"49 ba .. .. .. .. .. .. 00 00", NO_FRAME}, SAVE_POLL_ADDRESS}},
    {{{"4c 8d 15 .. .. .. ..", NO_FRAME}, SAVE_POLL_ADDRESS}},

    /* A native method's: leave, and a check for an exception. */
    {{{"c9", WHOLE}, {"49 83 7f 08 00", NO_FRAME}, {"0f 85 .. .. .. ..", NO_FRAME}}},
    {{{"c9", WHOLE}, {"49 81 7f 08 00 00 00 00", NO_FRAME}, {"0f 85 .. .. .. ..", NO_FRAME}}},
    {{{"c3", NO_FRAME}}},
};

#define SAVE_SENDER_SP "4c 8b ec"           /* mov %rsp, %r13 */
#define SAVE_SENDER_SP_21 "4c 8d 6c 24 08"  /* lea 8(%rsp), %r13 */
#define ALIGN_STACK "48 83 e4 f0"           /* and $-16, %rsp */
#define RESERVE "48 83 ec .."               /* sub $N, %rsp */
#define RESERVE_MANY "48 81 ec .. .. 00 00" /* the same */

static const Sequence in_adapters[] = {
    /* To compiled code. The caller has a frame pointer, so its stack pointer does not matter. */
    {{{"4c 8b dc 58", UNMATCHED}, {ALIGN_STACK, POPPED_TO_RAX}}},
    {{{"4c 8b dc 58", UNMATCHED}, {RESERVE, POPPED_TO_RAX}}},
    {{{RESERVE, UNMATCHED}, {ALIGN_STACK, POPPED_TO_RAX}}},
    {{{ALIGN_STACK, UNMATCHED}, {"50", POPPED_TO_RAX}}},

    /* To the interpreter. */
    {{{"58", NO_FRAME}, {SAVE_SENDER_SP, POPPED_TO_RAX}, {"48 8. ec", MOVED_IN_RAX}}},
    {{{RESERVE, UNMATCHED}, {"48 89 04 24", MOVED_IN_RAX}}},
    {{{RESERVE_MANY, UNMATCHED}, {"48 89 04 24", MOVED_IN_RAX}}},
    {{{SAVE_SENDER_SP_21 " 58", UNMATCHED}, {RESERVE, MOVED_IN_RAX}, {"50", MOVED_IN_RAX}}},
    {{{SAVE_SENDER_SP_21 " 58", UNMATCHED}, {RESERVE_MANY, MOVED_IN_RAX}, {"50", MOVED_IN_RAX}}},
};

static bool sequence_is_at(const Sequence *sequence, Code *code, uint64_t address)
{
    for (size_t i = 0; i < STEPS_MAX && sequence->steps[i].pattern; i++) {
        if (!code_matches(code, address, sequence->steps[i].pattern))
            return false;
        address += code_pattern_bytes(sequence->steps[i].pattern);
    }
    return true;
}

static State find_state(const RuleQuery *query, const Sequence *sequences, size_t count)
{
    for (const Sequence *sequence = sequences; sequence < sequences + count; sequence++) {
        uint64_t start = query->address;
        for (size_t i = 0; i < STEPS_MAX && sequence->steps[i].pattern; i++) {
            if (sequence->steps[i].state != UNMATCHED &&
                sequence_is_at(sequence, query->code, start))
                return sequence->steps[i].state;
            start -= code_pattern_bytes(sequence->steps[i].pattern);
        }
    }
    return UNMATCHED;
}

static UnwindRule rule_of_state(State state, const Blob *blob)
{
    UnwindRule rule = unwind_rule_at_entry(abi);
    switch (state) {
    case PUSHED:
        return rule_with_record(RSP, 2 * UNWIND_WORD_BYTES);
    case ALLOCATED:
        rule.cfa_offset = (int32_t)blob->frame_bytes;
        return rule;
    case WHOLE:
        return rule_of_whole_frame(abi, blob);
    case POPPED_TO_RAX:
        return rule_without_frame(abi, slot_in(RAX), RSP);
    case MOVED_ON_TOP:
        return rule_without_frame(abi, slot_at(0), R13);
    case MOVED_IN_RAX:
        return rule_without_frame(abi, slot_in(RAX), R13);
    default:
        return rule;
    }
}

/* The first address in a range where a pattern starts, or 0. */
static uint64_t find_pattern(Code *code, uint64_t start, uint64_t end, const char *pattern)
{
    enum { SEARCH_MAX_BYTES = 4096 }; /* more than an adapter, or the way to a prologue */
    for (uint64_t address = start; address < end && address - start < SEARCH_MAX_BYTES; address++)
        if (code_matches(code, address, pattern))
            return address;
    return 0;
}

/* A slow path may save registers below the frame, around a call that has no PcDesc. */
static bool may_have_pushed(const RuleQuery *query)
{
    if (query->in_call)
        return !query->is_described && query->blob->kind == BLOB_METHOD;
    return code_matches(query->code, query->address, "5.") ||
           code_matches(query->code, query->address, "41 5.") ||
           code_matches(query->code, query->address, "8f");
}

static bool is_before_frame(const RuleQuery *query)
{
    const Blob *blob = query->blob;
    if (query->address >= blob->stubs)
        return query->address < blob->handlers; /* on the way to a callee */
    return query->address < blob->frame_complete &&
           !find_pattern(query->code, blob->code.start, query->address, "48 83 ec") &&
           !find_pattern(query->code, blob->code.start, query->address, "48 81 ec");
}

static UnwindRule find_in_nmethod(const RuleQuery *query)
{
    State state =
        query->in_call ? UNMATCHED : find_state(query, in_nmethods, ARRAY_LEN(in_nmethods));
    if (state != UNMATCHED)
        return rule_of_state(state, query->blob);
    if (!query->in_call && (query->blob->frame_bytes == 0 || is_before_frame(query)))
        return unwind_rule_at_entry(abi);

    UnwindRule rule;
    if (may_have_pushed(query) &&
        lookahead_find_x86_64_frame(query->code, query->address, query->in_call, &rule) &&
        rule.kind == UNWIND_CFA)
        return rule;
    return rule_of_whole_frame(abi, query->blob);
}

/* On its way to the interpreter, an adapter may have the JVM patch the call that led to it. */
static bool find_while_patching(const RuleQuery *query, UnwindRule *out)
{
    static const char start[] = SAVE_SENDER_SP " 48 8b 04 24 " ALIGN_STACK " 9c";
    static const char end[] = "9d 49 8b e5";                 /* popf; mov %r13, %rsp */
    static const char restore[] = "48 0f ae 0c 24 48 81 c4"; /* fxrstor64 (%rsp); add $N, %rsp */
    enum { OTHER_WORDS = 20 }; /* the return address, the flags, 16 registers and 2 gaps */

    const AddressRange *code = &query->blob->code;
    if (!find_pattern(query->code, code->start, query->address, start) ||
        !find_pattern(query->code, query->address - 1, code->end, end))
        return false;
    *out = unwind_rule_at_entry(abi);
    if (!query->in_call) {
        out->cfa_register = R13;
        return true;
    }
    uint64_t restores = find_pattern(query->code, query->address, code->end, restore);
    out->cfa_offset =
        OTHER_WORDS * UNWIND_WORD_BYTES +
        (int16_t)code_read_number(query->code, restores + code_pattern_bytes(restore), 2);
    return restores != 0;
}

static bool find_in_adapter(const RuleQuery *query, UnwindRule *out)
{
    if (find_while_patching(query, out))
        return true;
    uint64_t start = query->blob->code.start;
    State state = find_state(query, in_adapters, ARRAY_LEN(in_adapters));
    if (state == UNMATCHED &&
        (find_pattern(query->code, start, query->address, "58 " SAVE_SENDER_SP) ||
         find_pattern(query->code, start, query->address, SAVE_SENDER_SP_21)))
        state = MOVED_ON_TOP;
    *out = rule_of_state(state, query->blob);
    return !query->in_call;
}

/*
 * A method is entered with its address in rbx and the caller's stack pointer in r13. The return
 * address is popped to make room for the locals. Intrinsics such as Math.sin build no frame.
 */
static bool find_in_method_entry(const RuleQuery *query, UnwindRule *out)
{
    enum { PUSH_RBP = 1, SET_RBP = 2, PUSH_R13 = 5, FRAME_IS_FILLED = 80 }; /* from the prologue */
    AddressRange entry = query->method_entry;
    uint64_t pops = find_pattern(query->code, entry.start, entry.end, "58 4c 8d 74 cc f8");
    uint64_t prologue = find_pattern(query->code, entry.start, entry.end, "50 55 " ENTER " 41 55");
    if (!pops || !prologue)
        return false;
    if (query->in_call || query->address >= prologue + FRAME_IS_FILLED)
        return true;

    if (query->address > prologue + SET_RBP) {
        out->bytecode = (UnwindSlot){UNWIND_LOST, 0};
        out->bytecode_register = UNWIND_NO_REGISTER;
        if (query->address == prologue + PUSH_R13)
            out->sender_sp = slot_in(R13);
    } else if (query->address == prologue + SET_RBP) {
        *out = rule_without_frame(abi, slot_at(1), R13);
    } else {
        bool is_popped = query->address > pops && query->address < prologue + PUSH_RBP;
        *out = rule_without_frame(abi, is_popped ? slot_in(RAX) : slot_at(0), R13);
    }
    out->method = slot_in(RBX);
    return true;
}

/* After `leave`, the return address is popped, the stack pointer restored, and a jump made. */
static void find_in_method_exit(const RuleQuery *query, UnwindRule *out)
{
    static const struct {
        const char *pop_and_restore, *jump;
        uint8_t return_address, sender_sp;
    } exits[] = {
        {"41 5d 48 8b e3", "41 ff e5", R13, RBX},
        {"5f 49 8b e3", "ff e7", RDI, R11}, /* of a native method */
    };
    static const char clears_flag[] = "41 c6 87 .. .. 00 00 00"; /* since Java 25 */
    enum { EXIT_MAX_BYTES = 32 };

    Code *code = query->code;
    uint64_t next = query->address;
    if (code_matches(code, next - 1, "c9") && code_matches(code, next, clears_flag))
        next += code_pattern_bytes(clears_flag);
    for (size_t i = 0; i < ARRAY_LEN(exits); i++) {
        uint64_t pop =
            find_pattern(code, next - EXIT_MAX_BYTES, next + 1, exits[i].pop_and_restore);
        if (pop && !find_pattern(code, pop, next, exits[i].jump))
            *out =
                rule_without_frame(abi, pop == next ? slot_at(0) : slot_in(exits[i].return_address),
                                   exits[i].sender_sp);
    }
}

static bool find_in_interpreter(const RuleQuery *query, UnwindRule *out)
{
    *out = rule_of_interpreted_frame(abi, FRAME_BYTECODE, R13);
    if (range_has(query->method_entry, query->address) && !find_in_method_entry(query, out))
        return false;
    if (!query->in_call)
        find_in_method_exit(query, out);
    return true;
}

/* The barrier at an nmethod's entry pushes a word between its return address and its record. */
static bool is_in_entry_barrier(const RuleQuery *query)
{
    enum { BARRIER_MAX_BYTES = 512 };
    uint64_t start = query->address - BARRIER_MAX_BYTES;
    uint64_t prologue = find_pattern(query->code, start, query->address, "68 ff ff ff ff 55 " ENTER)
                            ?: find_pattern(query->code, start, query->address, "6a ff 55 " ENTER);
    return prologue && !find_pattern(query->code, prologue, query->address, "c9 48 83 c4 08 c3");
}

/* A stub that saves all registers ends in a jump, which the look-ahead cannot follow. */
static bool find_in_stub(const RuleQuery *query, UnwindRule *out)
{
    const Blob *blob = query->blob;
    if (query->in_call && blob->frame_bytes > 0) {
        *out = rule_of_whole_frame(abi, blob);
        return true;
    }
    if (query->in_call && is_in_entry_barrier(query)) {
        *out = rule_with_record(RBP, 3 * UNWIND_WORD_BYTES);
        out->frame_pointer = slot_at(-3);
        return true;
    }
    if (lookahead_find_x86_64_frame(query->code, query->address, query->in_call, out))
        return out->kind == UNWIND_CFA;
    static const char prologue[] = "55 " ENTER;
    *out = rule_by_frame_pointer(abi);
    return blob->frame_bytes > 0 && code_matches(query->code, blob->code.start, prologue) &&
           query->address >= blob->code.start + code_pattern_bytes(prologue) &&
           !code_matches(query->code, query->address - 1, "5d");
}

bool frames_find_x86_64_rule(const RuleQuery *query, UnwindRule *out)
{
    switch (query->blob->kind) {
    case BLOB_METHOD:
    case BLOB_NATIVE_METHOD:
        *out = find_in_nmethod(query);
        return true;
    case BLOB_INTERPRETER:
        return find_in_interpreter(query, out);
    case BLOB_ADAPTER:
        return find_in_adapter(query, out);
    case BLOB_DISPATCH:
        *out = unwind_rule_at_entry(abi);
        return !query->in_call;
    default:
        return find_in_stub(query, out);
    }
}
