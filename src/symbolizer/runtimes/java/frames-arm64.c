/* On arm64 the return address stays in x30 until a frame record is stored, and comes back there. */
#include "symbolizer/runtimes/java/frames.h"

#include "symbolizer/cfi/lookahead.h"

enum { X12 = 12, X13 = 13, X19 = 19, X22 = 22, X30 = 30, SP = 31 };
enum { FRAME_BYTECODE = -9 };
enum { INSTRUCTION_BYTES = 4, RECORD_BYTES = 16 };

static const UnwindAbi *const abi = &unwind_abi_arm64;

typedef struct Encoding {
    uint32_t mask, bits;
} Encoding;

static const Encoding push_record = {0xffffffff, 0xa9bf7bfd};    /* stp x29, x30, [sp, #-16]! */
static const Encoding store_record = {0xffc07fff, 0xa9007bfd};   /* stp x29, x30, [sp, #N] */
static const Encoding pop_record = {0xffffffff, 0xa8c17bfd};     /* ldp x29, x30, [sp], #16 */
static const Encoding set_x29 = {0xffc003ff, 0x910003fd};        /* add x29, sp, #N */
static const Encoding reserve = {0xffc003ff, 0xd10003ff};        /* sub sp, sp, #N */
static const Encoding reserve_many = {0xffe0ffff, 0xcb2063ff};   /* sub sp, sp, xN */
static const Encoding copy_sp = {0xffffffe0, 0x910003e0};        /* mov xN, sp */
static const Encoding store_sender = {0xffc003ff, 0xa90003ff};   /* stp xzr, xN, [sp, #M] */
static const Encoding restore_sp = {0xfffffc1f, 0x9100001f};     /* mov sp, xN */
static const Encoding align_sp = {0xfffffc1f, 0x927cec1f};       /* and sp, xN, #-16 */
static const Encoding branch = {0xfc000000, 0x14000000};         /* b */
static const Encoding jump_or_return = {0xffbffc1f, 0xd61f0000}; /* br, ret */

static uint32_t word_at(const RuleQuery *query, uint64_t address)
{
    return (uint32_t)code_read_number(query->code, address, INSTRUCTION_BYTES);
}

static bool is(uint32_t word, Encoding encoding)
{
    return (word & encoding.mask) == encoding.bits;
}

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

/* The first such instruction in a range, or 0. */
static uint64_t find_next(const RuleQuery *query, uint64_t start, uint64_t end, Encoding encoding)
{
    enum { SEARCH_MAX_BYTES = 4096 };
    for (uint64_t at = start; at < end && at - start < SEARCH_MAX_BYTES; at += INSTRUCTION_BYTES)
        if (is(word_at(query, at), encoding))
            return at;
    return 0;
}

/* The last such instruction among `count` before an address, if no jump lies between; or 0. */
static uint64_t find_previous(const RuleQuery *query, uint64_t at, unsigned count,
                              Encoding encoding)
{
    while (count-- > 0 && !is(word_at(query, at -= INSTRUCTION_BYTES), jump_or_return))
        if (is(word_at(query, at), encoding))
            return at;
    return 0;
}

static UnwindRule find_in_prologue(const RuleQuery *query)
{
    UnwindRule rule = unwind_rule_at_entry(abi);
    bool has_record = false;
    for (uint64_t at = query->blob->code.start; at < query->address; at += INSTRUCTION_BYTES) {
        uint32_t word = word_at(query, at);
        has_record |= is(word, push_record) || is(word, store_record);
        if (is(word, push_record))
            rule.cfa_offset += RECORD_BYTES;
        else if (is(word, reserve))
            rule.cfa_offset += (int32_t)field(word, 10, 12);
        else if (is(word, reserve_many))
            rule.cfa_offset = (int32_t)query->blob->frame_bytes;
    }
    return has_record ? rule_with_record(SP, (uint32_t)rule.cfa_offset) : rule;
}

static UnwindRule find_in_nmethod(const RuleQuery *query)
{
    enum { EPILOGUE_BYTES = 8 * INSTRUCTION_BYTES };
    const Blob *blob = query->blob;
    uint64_t at = query->address;
    if (query->in_call)
        return rule_of_whole_frame(abi, blob);
    if (blob->frame_bytes == 0 || (at >= blob->stubs && at < blob->handlers))
        return unwind_rule_at_entry(abi);
    if (at < blob->frame_complete)
        return find_in_prologue(query);

    UnwindRule rule;
    uint64_t returns = find_next(query, at, at + EPILOGUE_BYTES, jump_or_return);
    if (returns && !find_next(query, at, returns, branch) &&
        lookahead_find_arm64_rule(query->code, at, &rule))
        return rule;
    return rule_of_whole_frame(abi, blob);
}

/* A stub has a frame record if it pops one before it leaves, or pushes one. */
static bool find_in_stub(const RuleQuery *query, UnwindRule *out)
{
    enum { STEPS_MAX = 2048 };
    if (query->in_call) {
        *out = query->blob->frame_bytes > 0 ? rule_of_whole_frame(abi, query->blob)
                                            : rule_by_frame_pointer(abi);
        return true;
    }
    if (is(word_at(query, query->address - INSTRUCTION_BYTES), push_record)) {
        *out = rule_with_record(SP, RECORD_BYTES);
        return true;
    }
    uint64_t at = query->address;
    for (unsigned steps = 0; steps < STEPS_MAX && range_has(query->blob->code, at); steps++) {
        uint32_t word = word_at(query, at);
        if (is(word, pop_record) || is(word, push_record) || is(word, jump_or_return)) {
            *out = is(word, pop_record) ? rule_by_frame_pointer(abi) : unwind_rule_at_entry(abi);
            return true;
        }
        int64_t distance = (int64_t)field(word, 0, 26) - ((int64_t)field(word, 25, 1) << 26);
        at += (uint64_t)(is(word, branch) ? distance : 1) * INSTRUCTION_BYTES;
    }
    return false;
}

/* On its way to the interpreter, it saves the caller's stack pointer: since Java 20, in x19. */
static bool find_in_adapter(const RuleQuery *query, UnwindRule *out)
{
    enum { ARGUMENTS_MAX_INSTRUCTIONS = 512 };
    static const unsigned senders[] = {X13, X19};
    for (size_t i = 0; i < ARRAY_LEN(senders) && !query->in_call; i++) {
        Encoding saves = {UINT32_MAX, copy_sp.bits | senders[i]};
        if (find_previous(query, query->address, ARGUMENTS_MAX_INSTRUCTIONS, saves)) {
            *out = rule_without_frame(abi, slot_in(X30), senders[i]);
            return true;
        }
    }
    return find_in_stub(query, out);
}

/*
 * A method is entered with its address in x12. The frame is filled, then x29 is set, and last the
 * caller's stack pointer is stored. Intrinsics such as Math.sin build no frame.
 */
static bool find_in_method_entry(const RuleQuery *query, UnwindRule *out)
{
    AddressRange entry = query->method_entry;
    uint64_t stores = find_next(query, entry.start, entry.end, store_record);
    uint64_t sets = stores ? find_next(query, stores, entry.end, set_x29) : 0;
    uint64_t saves = sets ? find_next(query, sets, entry.end, store_sender) : 0;
    if (!saves)
        return false;
    unsigned sender = field(word_at(query, saves), 10, 5);
    if (query->address <= sets) {
        *out = rule_without_frame(abi, slot_in(X30), sender);
        out->method = slot_in(X12);
    } else if (query->address <= saves) {
        out->sender_sp = slot_in(sender);
    }
    return true;
}

/* The frame record is popped, and soon after the caller's stack pointer is restored. */
static void find_in_method_exit(const RuleQuery *query, UnwindRule *out)
{
    enum { EXIT_MAX_INSTRUCTIONS = 12, RESTORE_MAX_BYTES = 6 * INSTRUCTION_BYTES };
    uint64_t pops = is(word_at(query, query->address), pop_record)
                        ? query->address
                        : find_previous(query, query->address, EXIT_MAX_INSTRUCTIONS, pop_record);
    if (!pops)
        return;
    uint64_t restores = find_next(query, pops, pops + RESTORE_MAX_BYTES, align_sp)
                            ?: find_next(query, pops, pops + RESTORE_MAX_BYTES, restore_sp);
    if (!restores)
        return;
    *out = rule_without_frame(abi, slot_in(X30), field(word_at(query, restores), 5, 5));
    if (pops == query->address) {
        out->frame_pointer = slot_at(0);
        out->return_address = slot_at(FRAME_RETURN_ADDRESS);
    }
}

static bool find_in_interpreter(const RuleQuery *query, UnwindRule *out)
{
    *out = rule_of_interpreted_frame(abi, FRAME_BYTECODE, X22);
    if (range_has(query->method_entry, query->address) && !find_in_method_entry(query, out))
        return false;
    if (!query->in_call)
        find_in_method_exit(query, out);
    return true;
}

bool frames_find_arm64_rule(const RuleQuery *query, UnwindRule *out)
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
