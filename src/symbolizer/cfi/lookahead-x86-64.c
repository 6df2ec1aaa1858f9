/*
 * Searches the paths from an address to a return, or else from the function's entry to the address.
 * A call may never return, and then what follows it is unrelated code. So the paths with the fewest
 * calls are tried first, and a path counts only if the stack is aligned at each of its calls.
 */
#include "symbolizer/cfi/lookahead.h"

#include <string.h>

#include "symbolizer/cfi/path-x86-64.h"

enum {
    MAX_INSTRUCTIONS = 4096,   /* in each direction: a few milliseconds. Most need a hundred. */
    CALLEE_INSTRUCTIONS = 256, /* to tell whether it returns */
    CALLEE_DISCOUNT = 4,       /* one in this many of those counts towards MAX_INSTRUCTIONS */
    MAX_WAITING_PATHS = 64,    /* further branches are not taken */
    VISIT_SLOTS = 1024,        /* a visit that is pushed out only costs instructions */
    MAX_ENTRIES = 4,           /* tried for one address, the nearest first */
    FUNCTION_BYTES = 16 * KIB, /* how far before an address its entry is looked for */
    CALLERS_BYTES = 128 * KIB, /* how far around it the references to that entry are */
    FUNCTION_ALIGNMENT_BYTES = 16,
    WORD = UNWIND_WORD_BYTES,
};

/* mov %eax, -N(%rsp), which probes the stack; push %rbp */
#define HOTSPOT_PROLOGUE "89 84 24 00 .0 f. ff 55"
enum { PROBE_BYTES = 7 };

/* push %rax; push %rbp; mov %rsp, %rbp; push %r13. It has moved the return address, in rax. */
#define HOTSPOT_INTERPRETER_PROLOGUE "50 55 48 8b ec 41 55"

typedef struct Visit {
    uint64_t address;
    Value stack_pointer;
    unsigned calls;
} Visit;

typedef struct Plan {
    Decoder *decoder;
    int *budget;   /* of instructions */
    uint64_t goal; /* an address, or 0 for a return */
    bool goal_is_in_call;
    bool is_in_callee;
    bool is_lenient; /* any call is passed, and one that is seen to return need not be aligned */
    bool calls_have_frames; /* a path can end at its first call, where rbp is the frame pointer */
} Plan;

typedef struct Search {
    Plan plan;
    Path waiting[MAX_WAITING_PATHS];
    size_t waiting_count;
    Visit visits[VISIT_SLOTS];
} Search;

static bool search_from(const Plan *plan, uint64_t address, bool after_call, UnwindRule *out);

/* Rules from a path that has returned */

static UnwindSlot slot_of(Value value, Value cfa)
{
    if (value.kind == VALUE_UNKNOWN || value.addend != 0)
        return (UnwindSlot){.kind = UNWIND_LOST};
    if (value.kind == VALUE_SUM)
        return (UnwindSlot){UNWIND_IN_REGISTER, value.base};
    if (cfa.kind == VALUE_SUM && cfa.base == value.base)
        return unwind_slot_at(UNWIND_AT_CFA, (int64_t)value.offset - cfa.addend);
    return value.base == RBP ? unwind_slot_at(UNWIND_AT_FRAME_POINTER, value.offset)
                             : (UnwindSlot){.kind = UNWIND_LOST};
}

/* A prologue that realigns the stack has the CFA in r10 or r13, and pushes it after setting rbp. */
static bool has_yet_to_store_cfa(const Path *path)
{
    for (const Store *store = path->stores; store < path->stores + path->store_count; store++)
        if (value_equal(store->value, value_sum(R10, 0)) ||
            value_equal(store->value, value_sum(R13, 0)))
            return true;
    return false;
}

static bool rule_at_return(const Path *path, Value return_address, UnwindRule *out)
{
    Value cfa = path->registers[RSP];
    bool is_pushed = return_address.kind == VALUE_UNKNOWN;
    bool is_stored = cfa.kind == VALUE_LOADED;
    if (cfa.kind == VALUE_UNKNOWN || (return_address.kind == VALUE_SUM && path->calls > 0) ||
        !path_calls_are_aligned(path, cfa) ||
        (!is_stored && cfa.base == RSP && cfa.addend < (is_pushed ? WORD : 0)) ||
        (is_stored && cfa.addend != (int16_t)cfa.addend))
        return false;

    *out = (UnwindRule){
        .kind = is_stored ? UNWIND_STORED_CFA : UNWIND_CFA,
        .cfa_register = cfa.base,
        .cfa_index = is_stored ? UNWIND_NO_REGISTER : 0,
        .cfa_offset = is_stored ? cfa.offset : cfa.addend,
        .cfa_addend = (int16_t)(is_stored ? cfa.addend : 0),
        .return_address =
            is_pushed ? unwind_slot_at(UNWIND_AT_CFA, -WORD) : slot_of(return_address, cfa),
        .frame_pointer = slot_of(path->registers[RBP], cfa),
        .base_pointer = slot_of(path->registers[RBX], cfa),
    };
    if (out->return_address.kind == UNWIND_LOST || (is_stored && has_yet_to_store_cfa(path)))
        *out = (UnwindRule){.kind = UNWIND_NONE};
    return true;
}

/* Rules from a path that began at the function's entry */

static bool is_in_frame(Value value)
{
    return value.kind == VALUE_SUM && value.base == RSP && value.addend <= 0;
}

static UnwindSlot find_saved(const Path *path, unsigned number)
{
    if (value_equal(path->registers[number], value_sum(number, 0)))
        return (UnwindSlot){UNWIND_IN_REGISTER, (int16_t)number};
    for (const Store *store = path->stores; store < path->stores + path->store_count; store++)
        if (is_in_frame(store->address) && value_equal(store->value, value_sum(number, 0)))
            return unwind_slot_at(UNWIND_AT_CFA, store->address.addend - WORD);
    return (UnwindSlot){.kind = UNWIND_LOST};
}

static bool rule_at_goal(Path *path, UnwindRule *out)
{
    if (path->is_in_call)
        path_note_call(path);
    unsigned base = is_in_frame(path->registers[RBP]) ? RBP : RSP;
    if (!is_in_frame(path->registers[base]) || !path_calls_are_aligned(path, value_sum(RSP, WORD)))
        return false;
    *out = unwind_rule_at_entry(&unwind_abi_x86_64);
    out->cfa_register = (uint8_t)base;
    out->cfa_offset -= path->registers[base].addend;
    out->frame_pointer = find_saved(path, RBP);
    out->base_pointer = find_saved(path, RBX);
    return true;
}

/* The search */

static bool is_plt_stub(Code *code, uint64_t address)
{
    return code_matches(code, address, "ff 25") ||
           code_matches(code, address, "f3 0f 1e fa ff 25") ||
           code_matches(code, address, "f3 0f 1e fa f2 ff 25");
}

static bool is_padding(Code *code, uint64_t address)
{
    while (code_matches(code, address, "66") || code_matches(code, address, "2e"))
        address++;
    return code_matches(code, address, "90") || code_matches(code, address, "0f 1f");
}

static void put_off(Search *search, const Path *path)
{
    if (search->waiting_count < MAX_WAITING_PATHS)
        search->waiting[search->waiting_count++] = *path;
}

/* The latest of those with the fewest calls. */
static Path take_waiting(Search *search)
{
    Path *best = search->waiting, *end = search->waiting + search->waiting_count--;
    for (Path *path = best; path < end; path++)
        if (path->calls <= best->calls)
            best = path;
    Path taken = *best;
    memmove(best, best + 1, (size_t)(end - best - 1) * sizeof(*best));
    return taken;
}

/* False where the path only repeats another. After a loop that moves rsp, its value is unknown. */
static bool visit(Search *search, const Path *path)
{
    Visit *last = &search->visits[path->address % VISIT_SLOTS];
    Value pointer = path->registers[RSP];
    if (last->address == path->address && value_equal(last->stack_pointer, pointer))
        return false;
    if (last->address == path->address && last->calls == path->calls &&
        pointer.kind != VALUE_UNKNOWN && last->stack_pointer.kind != VALUE_UNKNOWN) {
        for (size_t i = 0; i < search->waiting_count; i++)
            search->waiting[i].registers[RSP] = (Value){0};
        return false;
    }
    *last = (Visit){path->address, pointer, path->calls};
    return true;
}

/*
 * Goes on past the path's last call, unless the callee is seen never to return. A callee that is a
 * PLT stub or is too long shows nothing, and neither does one in a JIT's runtime.
 */
// NOLINTNEXTLINE(misc-no-recursion): the callee's search checks no callees
static bool pass_call(const Plan *plan, Path *path)
{
    Code *code = plan->decoder->code;
    uint64_t callee = path->callee;
    path->is_in_call = false;
    bool returns = false;
    if (!plan->is_in_callee && callee != 0 && !code_is_jit(code) && !is_plt_stub(code, callee)) {
        int budget = CALLEE_INSTRUCTIONS;
        Plan in_callee = {.decoder = plan->decoder, .budget = &budget, .is_in_callee = true};
        UnwindRule rule;
        returns = search_from(&in_callee, callee, false, &rule);
        *plan->budget -= (CALLEE_INSTRUCTIONS - budget) / CALLEE_DISCOUNT;
        if (!returns && budget > 0 && !plan->is_lenient)
            return false;
    }
    /* gcc does not align the stack for a callee that it knows to have no need of that. */
    if (!returns || !plan->is_lenient || is_padding(code, path->address))
        path_note_call(path);
    return true;
}

/* A backward branch is taken first, so that a loop is seen whole before it is left. */
static void branch(Search *search, Path *path, uint64_t target)
{
    uint64_t next = path->address;
    bool takes = target < next || (search->plan.goal != 0 && target <= search->plan.goal);
    path->address = takes ? next : target;
    put_off(search, path);
    path->address = takes ? target : next;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool follow(Search *search, Path *path, UnwindRule *out)
{
    const Plan *plan = &search->plan;
    while ((*plan->budget)-- > 0) {
        bool is_at_goal = plan->goal != 0 && path->address == plan->goal;
        if (path->is_in_call && !(is_at_goal && plan->goal_is_in_call) && !pass_call(plan, path))
            return false;
        if (is_at_goal)
            return rule_at_goal(path, out);
        if (!visit(search, path))
            return false;
        Step step = path_step(path, plan->decoder);
        switch (step.flow) {
        case FLOW_NEXT:
            break;
        case FLOW_BRANCH:
            branch(search, path, step.target);
            break;
        case FLOW_CALL:
            if (plan->calls_have_frames) {
                path_leave_frame(path);
                return rule_at_return(path, (Value){0}, out);
            }
            put_off(search, path);
            return false;
        case FLOW_RETURN:
            return plan->goal == 0 && rule_at_return(path, step.return_address, out);
        case FLOW_DEAD_END:
            return false;
        }
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool search_from(const Plan *plan, uint64_t address, bool after_call, UnwindRule *out)
{
    /* On the stack it would outgrow a sample's copy, and cut the symbolizer's own stacks. */
    AUTO_FREE Search *search = malloc(sizeof(*search));
    if (!search)
        return false;
    search->plan = *plan;
    search->waiting_count = 0;
    memset(search->visits, 0, sizeof(search->visits));

    Path path;
    path_init(&path, address);
    if (after_call) {
        bool is_direct = code_matches(plan->decoder->code, address - 5, "e8");
        int64_t distance = code_read_number(plan->decoder->code, address - 4, 4);
        path.is_in_call = true;
        path.callee = is_direct ? address + distance : 0;
    }
    for (put_off(search, &path); search->waiting_count > 0;) {
        path = take_waiting(search);
        if (follow(search, &path, out))
            return true;
    }
    return false;
}

/* Entries */

/* Keeps the nearest, in descending order. */
static void add_entry(uint64_t entries[MAX_ENTRIES], uint64_t entry)
{
    for (size_t i = 0; i < MAX_ENTRIES && entry != entries[i]; i++) {
        uint64_t other = entries[i];
        entries[i] = MAX(entry, other);
        entry = MIN(entry, other);
    }
}

/*
 * Bytes may look like a call by chance, and a jump or an address may be a label's. So an entry must
 * be aligned or follow the end of a function, and unless it is called, begin by saving a register.
 */
static bool looks_like_entry(Code *code, uint64_t address, bool is_called)
{
    static const char *const starts[] = {"53",    "55",    "41 54",      "41 55",
                                         "41 56", "41 57", "f3 0f 1e fa"};
    static const char *const ends[] = {"c3",
                                       "cc",
                                       "90",
                                       "0f 0b",
                                       "eb ..",
                                       "e8 .. .. .. ..",
                                       "e9 .. .. .. ..",
                                       "ff e.",
                                       "ff 25 .. .. .. .."};
    bool has_start = is_called, follows_end = address % FUNCTION_ALIGNMENT_BYTES == 0;
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        has_start |= code_matches(code, address, starts[i]);
    for (size_t i = 0; i < ARRAY_LEN(ends); i++)
        follows_end |= code_matches(code, address - code_pattern_bytes(ends[i]), ends[i]);
    return has_start && follows_end;
}

/* In a file, an entry is what nearby code calls, jumps to or takes the address of. */
static void find_entries_in_file(Code *code, uint64_t address, uint64_t entries[MAX_ENTRIES])
{
    if (!code_matches(code, address, ".."))
        return;
    const uint8_t *bytes = code->span;
    uint64_t position = address - code->span_address;
    uint64_t end = MIN(code->span_bytes, position + CALLERS_BYTES);
    for (uint64_t i = position - MIN(position, (uint64_t)CALLERS_BYTES) + 3; i + 4 <= end; i++) {
        bool is_call = bytes[i - 1] == 0xe8;
        bool is_lea = bytes[i - 2] == 0x8d && (bytes[i - 1] & 0xc7) == 0x05;
        if (!is_call && !is_lea && bytes[i - 1] != 0xe9)
            continue;
        uint64_t operand = code->span_address + i;
        uint64_t entry = operand + 4 + code_read_number(code, operand, 4);
        if (address - entry < FUNCTION_BYTES && looks_like_entry(code, entry, is_call))
            add_entry(entries, entry);
    }
}

/* In JIT code, it is the nearest prologue: HotSpot's probe of the stack, or that of a frame
 * pointer. */
static void find_nearest_prologue(Code *code, uint64_t address, uint64_t entries[MAX_ENTRIES])
{
    for (uint64_t entry = address; address - entry < FUNCTION_BYTES; entry--) {
        uint8_t first;
        if (code_read(code, entry, &first, 1) == 0 ||
            (first == 0x55 && code_matches(code, entry - 1, HOTSPOT_INTERPRETER_PROLOGUE)))
            return;
        bool follows_probe =
            first == 0x55 && code_matches(code, entry - PROBE_BYTES, HOTSPOT_PROLOGUE);
        if (follows_probe || (first == 0x55 && (code_matches(code, entry, "55 48 89 e5") ||
                                                code_matches(code, entry, "55 48 8b ec")))) {
            add_entry(entries, follows_probe ? entry - PROBE_BYTES : entry);
            return;
        }
    }
}

static bool search_from_entries(Decoder *decoder, uint64_t address, bool in_call, UnwindRule *out)
{
    uint64_t entries[MAX_ENTRIES] = {0};
    if (code_is_jit(decoder->code))
        find_nearest_prologue(decoder->code, address, entries);
    else
        find_entries_in_file(decoder->code, address, entries);

    int budget = MAX_INSTRUCTIONS;
    Plan plan = {.decoder = decoder,
                 .budget = &budget,
                 .goal = address + in_call,
                 .goal_is_in_call = in_call};
    for (size_t i = 0; i < MAX_ENTRIES && entries[i] != 0; i++)
        if (search_from(&plan, entries[i], false, out))
            return true;
    return false;
}

static bool search_for_return(Decoder *decoder, uint64_t address, bool in_call, bool is_lenient,
                              UnwindRule *out)
{
    int budget = MAX_INSTRUCTIONS;
    Plan plan = {.decoder = decoder, .budget = &budget, .is_lenient = is_lenient};
    return search_from(&plan, address + in_call, in_call, out);
}

/*
 * An epilogue that pops rbp does not tell what the function used it for. The way from its entry to
 * the call does: the nearest prologue is tried first, as finding the true entries takes longer.
 */
static bool keeps_frame_pointer(Decoder *decoder, uint64_t call_end, const UnwindRule *rule)
{
    if (rule->kind != UNWIND_CFA || rule->cfa_register != RSP ||
        rule->frame_pointer.kind != UNWIND_AT_CFA || rule->frame_pointer.value != -2)
        return false;

    uint64_t entries[MAX_ENTRIES] = {0};
    find_nearest_prologue(decoder->code, call_end, entries);
    int budget = MAX_INSTRUCTIONS;
    Plan plan = {
        .decoder = decoder, .budget = &budget, .goal = call_end + 1, .goal_is_in_call = true};
    UnwindRule forward;
    bool found =
        (entries[0] != 0 && search_from(&plan, entries[0], false, &forward)) ||
        (!code_is_jit(decoder->code) && search_from_entries(decoder, call_end, true, &forward));
    return found && forward.cfa_register == RBP && forward.cfa_offset == 2 * WORD;
}

/*
 * Of a function that keeps a frame pointer, but does not restore rsp from it. Without
 * -XX:+PreserveFramePointer, only HotSpot's native wrappers set rbp, and they do restore from it.
 */
static bool is_hotspot_method(Code *code, uint64_t address)
{
    uint64_t entries[MAX_ENTRIES] = {0};
    if (code_is_jit(code))
        find_nearest_prologue(code, address, entries);
    return code_matches(code, entries[0], HOTSPOT_PROLOGUE " 48 8b ec");
}

static bool find_frame(Decoder *decoder, uint64_t address, bool in_call, UnwindRule *out)
{
    return search_for_return(decoder, address, in_call, false, out) ||
           search_from_entries(decoder, address, in_call, out) ||
           (!code_is_jit(decoder->code) && search_for_return(decoder, address, in_call, true, out));
}

bool lookahead_find_x86_64_frame(Code *code, uint64_t address, bool in_call, UnwindRule *out)
{
    CLEANUP(decoder_deinit) Decoder decoder;
    return decoder_init(&decoder, code) && find_frame(&decoder, address, in_call, out);
}

bool lookahead_find_x86_64_rule(Code *code, uint64_t address, bool in_call, UnwindRule *out)
{
    CLEANUP(decoder_deinit) Decoder decoder;
    bool found = decoder_init(&decoder, code) && find_frame(&decoder, address, in_call, out);
    if (found && in_call && keeps_frame_pointer(&decoder, address, out))
        out->flags |= UNWIND_KEEPS_FRAME_POINTER |
                      (is_hotspot_method(code, address) ? UNWIND_PRESERVED_FRAME_POINTERS : 0);
    return found;
}

bool lookahead_find_x86_64_rule_by_frames(Code *code, uint64_t address, UnwindRule *out)
{
    CLEANUP(decoder_deinit) Decoder decoder;
    int budget = MAX_INSTRUCTIONS;
    Plan plan = {.decoder = &decoder, .budget = &budget, .calls_have_frames = true};
    return decoder_init(&decoder, code) && search_from(&plan, address, false, out);
}
