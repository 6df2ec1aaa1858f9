#include "daemon/stacks/resolve.h"

#include "common/runtime/bytecode-address.h"
#include "daemon/processes/jit-time.h"
#include "daemon/stacks/jit-frames.h"
#include "daemon/stacks/runtime-lookups.h"
#include "daemon/stacks/unwinder.h"

#define MODULE_BPF "[bpf]"
#define MODULE_TRAMPOLINES "[trampolines]"

enum { KNOWN_GUESSES_MAX = 6 }; /* guessing stops after this many in a row have rules */
enum { V8_PROBES_MAX = 8 }; /* builtins call all of V8's JIT code, so one is among the nearest */

/* What stands in for a rule that the symbolizer has not given. */
static const UnwindRule by_frame_pointer = {.kind = UNWIND_FRAME_POINTER};
static const UnwindRule unread_in_jit = {.kind = UNWIND_LIKELY_FRAME_POINTER};
static const UnwindRule no_rule = {.kind = UNWIND_NONE};
static const UnwindRule pending = {.kind = UNWIND_PENDING};
static const UnwindRule pending_in_jit = {.kind = UNWIND_PENDING, .flags = UNWIND_FROM_CODE};

typedef struct Resolver {
    const UnwindContext *context;
    const Sample *sample;
    CallStack *stack;
    uint32_t last_frame;         /* the id pushed last; at first a placeholder */
    uint64_t address;            /* the one looked up last */
    uint64_t frame_sp;           /* of the frame that is pushed next, or 0 */
    Mapping *mapping;            /* of the last user address, as the next is likely there too */
    File *file;                  /* of that mapping */
    JitStamp jit_stamp;          /* of that mapping, if it has JIT code */
    uint64_t gap_start, gap_end; /* where the last guess found no mapping */
    unsigned known_guesses;      /* in a row */
    UnwindKind last_rule;        /* of the last user frame */
    bool last_rule_is_from_code;
    bool looked_for_v8;
    uint32_t depth_at_start;    /* of the stack with main's caller as its last frame, or 0 */
    uint64_t last_addresses[2]; /* of the last two user frames */
    const uint64_t *user_chain; /* the part of the sample's chain that the unwinder gets */
    size_t user_chain_length;
} Resolver;

/*
 * Returns the id of the next frame, or -ENOMEM. A frame mostly has the caller that it had the last
 * time. Trying that first spares a hash look-up, and lets the CPU prefetch the next frames' rules.
 */
static inline int intern_frame(Resolver *resolver, OffsetKey key)
{
    OffsetTable *table = resolver->context->offsets;
    uint32_t id = table->all.items[resolver->last_frame].last_caller;
    if (!offset_table_has_key(table, id, key)) {
        id = TRY(offset_table_intern(table, key, resolver->context->reduction != REDUCED_DETAIL));
        table->all.items[resolver->last_frame].last_caller = id & (INDEX_POSITION_LIMIT - 1);
    }
    return (int)id;
}

static int name_kernel_code(OffsetTable *table, const Mapping *mapping, uint64_t offset)
{
    const char *name = mapping->file->name;
    Symbol symbol = {.resolved = true,
                     .size = mapping->file_offset + mapping->end - mapping->start};
    symbol.module = TRY(catalog_add_module(
        &table->catalog, text_after(name, "bpf_") ? MODULE_BPF : MODULE_TRAMPOLINES, NULL));
    symbol.name = TRY(strings_add(&table->catalog.strings, name[0] ? name : NAME_UNKNOWN));
    Location location = {.offset = offset};
    location.symbol = TRY(catalog_add_symbol(&table->catalog, &symbol));
    return catalog_add_location(&table->catalog, &location, NULL);
}

static int kernel_frame(Resolver *resolver, uint64_t address)
{
    const UnwindContext *context = resolver->context;
    Processes *processes = context->processes;
    resolver->address = address;
    const Mapping *code = maps_find(context->kernel_code, address);
    if (code) {
        OffsetKey key = {address - code->start + code->file_offset, code->file->id, 0};
        int id = TRY(intern_frame(resolver, key));
        uint32_t *location = &context->offsets->all.items[id].location;
        if (*location == NO_LOCATION)
            *location = TRY(name_kernel_code(context->offsets, code, key.offset));
        return id;
    }

    if (!processes->kernel)
        processes_renew_kernel(processes);
    if (!processes->kernel)
        return -ENOMEM;
    if (processes->kernel->state != FILE_OPEN)
        files_want(&processes->files, processes->kernel, (MappingRef){0});
    return intern_frame(resolver, (OffsetKey){address, processes->kernel->id, 0});
}

/* The file behind a mapping, which is queued to be opened if need be. NULL without memory. */
static File *file_of(const Resolver *resolver, Mapping *mapping)
{
    Files *files = &resolver->context->processes->files;
    ProcessImage *image = resolver->context->image;
    if (!mapping->file && !image->jit)
        image->jit = files_add(files, FILE_JIT, MODULE_JIT,
                               image->started_ns - resolver->context->processes->epoch_ns);

    if (mapping->file && mapping->file->outdated_ns != 0 &&
        mapping->since_ns > mapping->file->outdated_ns)
        files_unshare(files, &mapping->file, mapping->since_ns);

    File *file = mapping->file ? mapping->file : image->jit;
    if (!file)
        return NULL;
    files->has_new |= file->sampled_ns == 0 && file->kind == FILE_MAPPED;
    file->sampled_ns = files->now_ns;
    if (file->state != FILE_OPEN)
        files_want(files, file,
                   (MappingRef){image->pid, resolver->sample->tid, mapping->start, mapping->end,
                                mapping->since_ns});
    return file;
}

/* A frame of HotSpot's interpreter counts as the process's own JIT code. */
static int interpreted_frame(Resolver *resolver, uint64_t address)
{
    const UnwindContext *context = resolver->context;
    const ProcessImage *image = context->image;
    if (!image->jit)
        return -ENOENT;
    JitStamp stamp =
        resolver->file == image->jit
            ? resolver->jit_stamp
            : jit_stamp(&context->processes->files, image->jit, &(Mapping){.mapped_by = image->pid},
                        image->pid, resolver->sample->time_ns);
    resolver->address = address;
    return intern_frame(resolver, (OffsetKey){address, image->jit->id, stamp});
}

/* Returns an id, -ENOENT for an address that is in no mapping, or -ENOMEM. */
static int user_frame(Resolver *resolver, uint64_t address)
{
    const UnwindContext *context = resolver->context;
    Mapping *mapping = resolver->mapping;
    resolver->address = address;
    if (!mapping || address < mapping->start || address >= mapping->end) {
        mapping = maps_find(context->maps, address);
        if (!mapping ||
            (address <= UINT32_MAX && resolver->sample->time_ns < context->image->fixed_from_ns))
            return -ENOENT;
        File *file = file_of(resolver, mapping);
        if (!file)
            return -ENOMEM;
        resolver->mapping = mapping;
        resolver->file = file;
        if (!mapping->file)
            resolver->jit_stamp = jit_stamp(&context->processes->files, file, mapping,
                                            context->image->pid, resolver->sample->time_ns);
    }
    if (!mapping->file)
        return intern_frame(resolver,
                            (OffsetKey){address, resolver->file->id, resolver->jit_stamp});
    return intern_frame(resolver, (OffsetKey){address - mapping->start + mapping->file_offset,
                                              resolver->file->id, 0});
}

static bool push(Resolver *resolver, int id)
{
    CallStack *stack = resolver->stack;
    if (id < 0 || stack->depth == STACK_MAX_FRAMES) {
        stack->truncated = true;
        return false;
    }
    if (resolver->context->out_addresses)
        resolver->context->out_addresses[stack->depth] =
            (FrameAddresses){resolver->address, TAKE(resolver->frame_sp)};
    stack->frames[stack->depth++] = resolver->last_frame = (uint32_t)id;
    return true;
}

/* The kernel's chains hold whatever a stack does, so only a kept one has interpreted frames. */
static int chain_frame(Resolver *resolver, uint64_t address, bool in_user)
{
    if (!in_user)
        return kernel_frame(resolver, address);
    return is_bytecode_address(address) && resolver->sample->chain_is_kept
               ? interpreted_frame(resolver, address)
               : user_frame(resolver, address);
}

/*
 * PERF_SAMPLE_CALLCHAIN holds the kernel's frames and then the user's. If the stack was copied, the
 * user's are left to the unwinder. One limit bounds both, so the kernel's are whole if any follow.
 */
static void follow_chain(Resolver *resolver)
{
    const Sample *sample = resolver->sample;
    bool in_user = false;
    bool exact = false;        /* the first address after a marker is no return address */
    bool passed_first = false; /* the chain repeats the sampled frame, which is pushed */
    size_t user_frames = 0;
    for (size_t i = 0; i < sample->chain_length; i++) {
        uint64_t address = sample->chain[i];
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            in_user = address == (uint64_t)PERF_CONTEXT_USER;
            exact = true;
            if (!in_user && address != (uint64_t)PERF_CONTEXT_KERNEL)
                return;
            continue;
        }
        if (in_user && sample->registers) {
            resolver->user_chain = &sample->chain[i];
            resolver->user_chain_length = sample->chain_length - i;
            return;
        }

        address -= !TAKE(exact);
        if (in_user)
            resolver->frame_sp = script_stack_frame_sp(sample->script, user_frames++);
        if (in_user != (sample->mode == PERF_RECORD_MISC_USER) || passed_first) {
            resolver->stack->has_user_frames |= in_user;
            if (!push(resolver, chain_frame(resolver, address, in_user)))
                return;
        }
        passed_first = true;
    }
    resolver->stack->truncated |= sample->chain_is_full;
}

static bool can_read_rules(const Resolver *resolver)
{
    const Files *files = &resolver->context->processes->files;
    return files_is_available(files, resolver->file) &&
           files->now_ns >= resolver->file->unusable_until_ns;
}

static bool is_code(void *context, uint64_t address)
{
    Resolver *resolver = context;
    return (address < resolver->gap_start || address >= resolver->gap_end) &&
           !maps_find_gap(resolver->context->maps, address, &resolver->gap_start,
                          &resolver->gap_end);
}

/*
 * In a prologue, an epilogue or a stub with no frame, the return address is at the very top, or
 * just under the pushed frame pointer. One into compiled code is only left over from an earlier
 * call.
 */
static bool may_lack_frame(const Resolver *resolver)
{
    const Sample *sample = resolver->sample;
    const Architecture *native = architecture_native();
    uint64_t top[2] = {0};
    if (sample->stack_bytes >= sizeof(top))
        memcpy(top, sample->stack, sizeof(top));
    uint64_t frame_pointer =
        sample->registers[native->sample.positions[native->abi->frame_pointer]];
    uint64_t address = top[top[0] == frame_pointer] - 1;

    Resolver probe = *resolver;
    int id = is_code(&probe, address) ? user_frame(&probe, address) : -ENOENT;
    return id >= 0 &&
           (probe.file->kind == FILE_JIT ||
            rule_is_of_v8_builtin(offset_table_find_rule(resolver->context->offsets, id)));
}

static PointerTrust trust_in_frame(const Resolver *resolver, bool in_call)
{
    const ProcessImage *image = resolver->context->image;
    JitFrames frames = image->jit_frames;
    /* A HotSpot that is read has a rule for each address, and only those find its methods. */
    if (resolver->file->kind != FILE_JIT || frames == JIT_FRAMES_UNKNOWN ||
        (frames == JIT_FRAMES_PRESERVED && image->scripts))
        return TRUST_NONE;
    return jit_frames_trust(frames, in_call, !in_call && may_lack_frame(resolver));
}

/* The symbolizer reads no code for a supposed caller that is in no call. A sample may be there. */
static bool was_left_unread(const UnwindRule *rule)
{
    return rule->kind == UNWIND_NONE && (rule->flags & UNWIND_FROM_CODE) &&
           unwind_is_not_in_call(rule->flags);
}

/* Until a JVM is recognized, its code gets rules from its instructions, which show no methods. */
static bool predates_runtime(const Resolver *resolver, const UnwindRule *rule)
{
    return resolver->file->kind == FILE_JIT && !(rule->flags & UNWIND_ASKED_RUNTIME) &&
           runtime_lookup_scripts(&resolver->context->processes->files, resolver->file);
}

/*
 * Finds or requests a frame's rule, and notes what it shows of the process's JIT. `in_call` is for
 * a return address. With `checks_call` the rule must also say whether it does follow a call, which
 * a rule that came from a range does not.
 */
static const UnwindRule *visit_rule(Resolver *resolver, int id, bool in_call, bool checks_call)
{
    PointerTrust trust = trust_in_frame(resolver, in_call);
    if (trust == TRUST_ALWAYS)
        return &by_frame_pointer;

    OffsetTable *table = resolver->context->offsets;
    const UnwindRule *rule = offset_table_find_rule(table, id);
    jit_frames_learn(&resolver->context->image->jit_frames, rule);
    if (trust == TRUST_WITHOUT_RULE && rule->kind == UNWIND_LIKELY_FRAME_POINTER)
        return &by_frame_pointer;
    bool is_known = rule->kind != UNWIND_PENDING && (in_call || !was_left_unread(rule));
    if (is_known && !predates_runtime(resolver, rule) &&
        (!checks_call || (rule->flags & UNWIND_CALL_CHECKED)))
        return rule;

    bool in_jit = resolver->file->kind == FILE_JIT;
    if (can_read_rules(resolver)) {
        offset_table_want_rule(table, (uint32_t)id, in_call);
        return in_jit ? &pending_in_jit : &pending;
    }
    if (is_known)
        return rule;
    return !in_jit ? &no_rule : trust == TRUST_NONE ? &unread_in_jit : &by_frame_pointer;
}

/*
 * Where JIT code cannot be read, as after its process has ended, V8 still shows by the return
 * addresses of its builtins further up the stack. Returns false while their rules are awaited.
 */
static bool look_for_v8(const Resolver *resolver)
{
    Resolver probe = *resolver;
    const UnwindContext *context = resolver->context;
    const Sample *sample = resolver->sample;
    bool is_known = true;
    unsigned probes = 0;
    for (size_t offset = 0;
         offset + sizeof(uint64_t) <= sample->stack_bytes && probes < V8_PROBES_MAX &&
         context->image->jit_frames == JIT_FRAMES_UNKNOWN;
         offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, sample->stack + offset, sizeof(word));
        bool in_file = is_code(&probe, word - 1) && maps_find(context->maps, word - 1)->file;
        int id = in_file ? user_frame(&probe, word - 1) : -ENOENT;
        if (id >= 0) {
            probes++;
            is_known &= visit_rule(&probe, id, true, false)->kind != UNWIND_PENDING;
        }
    }
    return is_known || context->image->jit_frames != JIT_FRAMES_UNKNOWN;
}

/* A signal's trampoline is the one caller that has made no call. */
static bool is_false_caller(const UnwindRule *rule)
{
    return unwind_is_not_in_call(rule->flags) && rule->kind != UNWIND_SIGNAL;
}

static const UnwindRule *visit_frame(void *context, uint64_t address)
{
    Resolver *resolver = context;
    /* In user mode the first frame is pushed already, with the event's own, more precise address.
     */
    bool is_pushed =
        !resolver->stack->has_user_frames && resolver->sample->mode == PERF_RECORD_MISC_USER;
    int id = is_pushed && address == resolver->sample->address ? (int)resolver->stack->frames[0]
                                                               : user_frame(resolver, address);
    if (id < 0)
        return NULL;

    bool in_call = resolver->last_rule != UNWIND_PENDING && resolver->last_rule != UNWIND_SIGNAL;
    const UnwindRule *rule = visit_rule(resolver, id, in_call, resolver->last_rule_is_from_code);
    if (rule->kind == UNWIND_LIKELY_FRAME_POINTER &&
        resolver->context->image->jit_frames == JIT_FRAMES_UNKNOWN && !resolver->looked_for_v8) {
        resolver->looked_for_v8 = true;
        rule = look_for_v8(resolver)
                   ? visit_rule(resolver, id, in_call, resolver->last_rule_is_from_code)
                   : &pending;
    }
    if (resolver->last_rule_is_from_code && is_false_caller(rule))
        return NULL;

    resolver->stack->has_user_frames = true;
    if (!is_pushed && !push(resolver, id))
        return NULL;
    resolver->stack->last_user_frame = (uint32_t)id;
    resolver->last_rule = rule->kind;
    resolver->last_rule_is_from_code = rule->flags & UNWIND_FROM_CODE;
    resolver->last_addresses[0] = resolver->last_addresses[1];
    resolver->last_addresses[1] = address;
    if ((rule->flags & UNWIND_CALLS_MAIN) && resolver->sample->tid == resolver->sample->pid)
        resolver->depth_at_start = resolver->stack->depth;
    return rule;
}

/* Rules that were made for 64-bit code, as those for JIT code are, would give false callers. */
static const UnwindRule *visit_32_bit_frame(void *context, uint64_t address)
{
    const UnwindRule *rule = visit_frame(context, address);
    return rule && (rule->kind == UNWIND_PENDING || (rule->flags & UNWIND_32_BIT)) ? rule : NULL;
}

static bool visit_unknown_frame(void *context)
{
    return push(context, OFFSET_UNMAPPED);
}

static void visit_interpreted(void *context, uint64_t address)
{
    Resolver *resolver = context;
    CallStack *stack = resolver->stack;
    int id = interpreted_frame(resolver, address);
    if (id >= 0) {
        stack->depth--;
        push(resolver, id);
    }
}

static bool visit_guess(void *context, uint64_t address)
{
    Resolver *resolver = context;
    int id = is_code(resolver, address) ? user_frame(resolver, address) : -ENOENT;
    if (id < 0)
        return true;
    const UnwindRule *rule = visit_rule(resolver, id, true, resolver->last_rule_is_from_code);
    resolver->known_guesses = rule->kind == UNWIND_PENDING ? 0 : resolver->known_guesses + 1;
    return resolver->known_guesses < KNOWN_GUESSES_MAX;
}

/*
 * libc keeps no frame pointer where it calls main, so the chain ends there. The two frames above
 * last as long as the process, so they are taken from an earlier stack that the copy held whole.
 */
static UnwindResult pass_start_of_program(Resolver *resolver, UnwindResult result)
{
    ProcessImage *image = resolver->context->image;
    uint32_t frames_above = resolver->stack->depth - resolver->depth_at_start;
    if (result == UNWIND_REACHED_ROOT && frames_above == ARRAY_LEN(image->start_calls))
        memcpy(image->start_calls, resolver->last_addresses, sizeof(image->start_calls));
    if (result != UNWIND_STOPPED_EARLY || frames_above > 1 || image->start_calls[0] == 0)
        return result;

    for (size_t i = frames_above; i < ARRAY_LEN(image->start_calls); i++)
        if (!push(resolver, user_frame(resolver, image->start_calls[i])))
            return result;
    return UNWIND_REACHED_ROOT;
}

static StackEnd why_truncated(const Resolver *resolver, UnwindResult result, uint64_t needed_bytes)
{
    const Sample *sample = resolver->sample;
    if (resolver->stack->needs_rule)
        return STACK_END_LATE_RULE;
    if (resolver->stack->depth == STACK_MAX_FRAMES)
        return STACK_END_DEPTH;
    StackEnd beyond_copy = result == UNWIND_USED_UP_CHAIN && sample->chain_is_full
                               ? STACK_END_DEPTH
                               : STACK_END_ANY_COPY;
    if (needed_bytes > 0 && sample->stack_bytes > 0) {
        /* The kernel's copy also ends at a page that was never touched, whatever its size. */
        uint32_t copy_bytes = resolver->context->stack_copy_bytes;
        bool is_full = sample->stack_bytes + UNWIND_WORD_BYTES > copy_bytes;
        return is_full && MAX(needed_bytes, copy_bytes + 1) <= STACK_COPY_MAX_BYTES ? STACK_END_COPY
                                                                                    : beyond_copy;
    }
    if (beyond_copy == STACK_END_DEPTH)
        return STACK_END_DEPTH;
    if (!sample->is_64_bit)
        return STACK_END_32_BIT;
    if (resolver->last_rule == UNWIND_NONE)
        return can_read_rules(resolver) ? STACK_END_NO_TABLES : STACK_END_UNREADABLE;
    bool in_jit = resolver->file && resolver->file->kind == FILE_JIT;
    return in_jit && sample->stack_bytes > 0 ? STACK_END_JIT : STACK_END_OTHER;
}

static void unwind_user(Resolver *resolver)
{
    const Sample *sample = resolver->sample;
    UnwindResult result = UNWIND_STOPPED_EARLY;
    uint64_t needed_bytes = 0;
    const Architecture *architecture =
        sample->is_64_bit ? architecture_native() : architecture_32_bit();
    if (architecture) {
        UnwindInput input = {.registers = sample->registers,
                             .stack = sample->stack,
                             .stack_bytes = sample->stack_bytes,
                             .architecture = architecture,
                             .out_needed_bytes = &needed_bytes,
                             .chain = resolver->user_chain,
                             .chain_length = resolver->user_chain_length,
                             .out_frame_sp = &resolver->frame_sp,
                             .script = sample->script};
        UnwindVisitor visitor = {sample->is_64_bit ? visit_frame : visit_32_bit_frame,
                                 visit_guess,
                                 resolver,
                                 is_code,
                                 visit_unknown_frame,
                                 visit_interpreted};
        result = unwind_stack(&input, &visitor);
        if (resolver->depth_at_start > 0)
            result = pass_start_of_program(resolver, result);
    }
    resolver->stack->has_user_frames = true;
    resolver->stack->truncated = result != UNWIND_REACHED_ROOT;
    resolver->stack->needs_rule = result == UNWIND_NEEDS_RULE;
    if (resolver->stack->truncated)
        resolver->stack->end = why_truncated(resolver, result, needed_bytes);
}

static int sampled_frame(Resolver *resolver)
{
    int id = -ENOENT; /* in a guest or a hypervisor */
    if (resolver->sample->mode == PERF_RECORD_MISC_KERNEL)
        id = kernel_frame(resolver, resolver->sample->address);
    if (resolver->sample->mode == PERF_RECORD_MISC_USER)
        id = user_frame(resolver, resolver->sample->address);
    if (id >= 0)
        return id;
    return id == -ENOENT ? OFFSET_UNMAPPED : OFFSET_OVERFLOW;
}

void stack_resolve(const UnwindContext *context, const Sample *sample, CallStack *out)
{
    Resolver resolver = {.context = context, .sample = sample, .stack = out};
    out->depth = 0;
    out->end = context->call_graph == CALL_GRAPH_FP ? STACK_END_DEPTH : STACK_END_OTHER;
    out->last_user_frame = OFFSET_UNMAPPED;
    out->has_user_frames = out->needs_rule = false;
    push(&resolver, sampled_frame(&resolver));

    out->truncated =
        context->call_graph == CALL_GRAPH_NONE || context->reduction != REDUCED_NOTHING;
    if (out->truncated)
        return;
    /* Callers found from an address in no known mapping could not be trusted. */
    out->truncated = out->frames[0] < OFFSET_PLACEHOLDERS;
    if (out->truncated)
        out->end = STACK_END_OTHER;
    else
        follow_chain(&resolver);
    if (!out->truncated && sample->registers)
        unwind_user(&resolver);
    out->has_user_frames |= sample->mode == PERF_RECORD_MISC_USER;
}
