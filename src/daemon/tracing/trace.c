#include "daemon/tracing/trace.h"

#include "daemon/unwind/unwinder.h"

#define MODULE_BPF "[bpf]"
#define MODULE_TRAMPOLINES "[trampolines]"

enum { KNOWN_GUESSES_MAX = 6 }; /* after so many known callers, the rest of a stack is old too */

typedef struct Walk {
    const Scene *scene;
    const Sample *sample;
    Trace *trace;
    uint32_t last_site;          /* of the trace; at first a fixed one */
    Mapping *mapping;            /* of the last user address, as the next is likely there too */
    File *file;                  /* likewise */
    uint64_t gap_start, gap_end; /* where the last guess found no mapping */
    unsigned known_guesses;      /* in a row */
} Walk;

static int look_up_site(const Scene *scene, SiteKey key)
{
    int site = sites_find(scene->sites, key);
    if (site >= 0)
        return site;
    return scene->reduction == REDUCED_DETAIL ? -ENOMEM : sites_add(scene->sites, key);
}

/*
 * Returns a site, or -ENOMEM. A frame mostly has the caller that it had the last time. Trying that
 * first spares the index, and lets the processor fetch the next frames' rules ahead of the stack.
 */
static inline int site_of(Walk *walk, SiteKey key)
{
    Sites *sites = walk->scene->sites;
    uint32_t site = sites->all.items[walk->last_site].last_caller;
    if (!sites_has_key(sites, site, key)) {
        site = TRY(look_up_site(walk->scene, key));
        sites->all.items[walk->last_site].last_caller = site & (INDEX_POSITION_LIMIT - 1);
    }
    return (int)site;
}

static int name_kernel_code(Sites *sites, const Mapping *mapping, uint64_t offset)
{
    const char *name = mapping->file->name;
    Symbol symbol = {.resolved = true,
                     .size = mapping->file_offset + mapping->end - mapping->start};
    symbol.module = TRY(catalog_add_module(
        &sites->catalog, text_after(name, "bpf_") ? MODULE_BPF : MODULE_TRAMPOLINES, NULL));
    symbol.name = TRY(strings_add(&sites->catalog.strings, name[0] ? name : NAME_UNKNOWN));
    Location location = {.offset = offset};
    location.symbol = TRY(catalog_add_symbol(&sites->catalog, &symbol));
    return catalog_add_location(&sites->catalog, &location, NULL);
}

static int kernel_site(Walk *walk, uint64_t address)
{
    const Scene *scene = walk->scene;
    Processes *processes = scene->processes;
    const Mapping *code = maps_find(scene->kernel_code, address);
    if (code) {
        SiteKey key = {address - code->start + code->file_offset, code->file->id, 0};
        int site = TRY(site_of(walk, key));
        uint32_t *location = &scene->sites->all.items[site].location;
        if (*location == NO_LOCATION)
            *location = TRY(name_kernel_code(scene->sites, code, key.offset));
        return site;
    }

    if (!processes->kernel)
        processes_renew_kernel(processes);
    if (!processes->kernel)
        return -ENOMEM;
    if (processes->kernel->state != FILE_CAUGHT)
        files_want(&processes->files, processes->kernel, (FileRoute){0});
    return site_of(walk, (SiteKey){address, processes->kernel->id, 0});
}

/* The file behind a mapping, which is pursued if it is not caught yet. NULL without room. */
static File *file_of(const Walk *walk, Mapping *mapping)
{
    Files *files = &walk->scene->processes->files;
    Program *program = walk->scene->program;
    if (!mapping->file && !program->jit)
        program->jit = files_add(files, FILE_JIT, MODULE_JIT,
                                 program->started_ns - walk->scene->processes->epoch_ns);

    if (mapping->file && mapping->file->outdated_ns != 0 &&
        mapping->since_ns > mapping->file->outdated_ns)
        files_set_apart(files, &mapping->file, mapping->since_ns);

    File *file = mapping->file ? mapping->file : program->jit;
    if (file && file->state != FILE_CAUGHT)
        files_want(files, file,
                   (FileRoute){program->pid, walk->sample->tid, mapping->start, mapping->end,
                               mapping->since_ns});
    return file;
}

/* Returns a site, -ENOENT for an address that is in no mapping, or -ENOMEM. */
static int user_site(Walk *walk, uint64_t address)
{
    const Scene *scene = walk->scene;
    Mapping *mapping = walk->mapping;
    if (!mapping || address < mapping->start || address >= mapping->end) {
        mapping = maps_find(scene->maps, address);
        if (!mapping ||
            (address <= UINT32_MAX && walk->sample->time_ns < scene->program->fixed_from_ns))
            return -ENOENT;
        File *file = file_of(walk, mapping);
        if (!file)
            return -ENOMEM;
        walk->mapping = mapping;
        walk->file = file;
    }
    if (!mapping->file)
        return site_of(walk, (SiteKey){address, walk->file->id, scene->beat});
    return site_of(walk,
                   (SiteKey){address - mapping->start + mapping->file_offset, walk->file->id, 0});
}

static bool push(Walk *walk, int site)
{
    Trace *trace = walk->trace;
    if (site < 0 || trace->depth == TRACE_MAX_FRAMES) {
        trace->truncated = true;
        return false;
    }
    trace->sites[trace->depth++] = walk->last_site = (uint32_t)site;
    return true;
}

/* The kernel's chain: its own frames and, with frame pointers, the user's. */
static void follow_chain(Walk *walk)
{
    const Sample *sample = walk->sample;
    bool in_user = false;
    bool exact = false;        /* the first address after a marker is no return address */
    bool seen_sampled = false; /* the chain starts with the frame that is there already */
    for (size_t i = 0; i < sample->chain_length; i++) {
        uint64_t address = sample->chain[i];
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            in_user = address == (uint64_t)PERF_CONTEXT_USER;
            exact = true;
            if (!in_user && address != (uint64_t)PERF_CONTEXT_KERNEL)
                return;
            continue;
        }

        address -= !TAKE(exact);
        if (in_user != (sample->mode == PERF_RECORD_MISC_USER) || seen_sampled) {
            walk->trace->has_user_frames |= in_user;
            if (!push(walk, in_user ? user_site(walk, address) : kernel_site(walk, address)))
                return;
        }
        seen_sampled = true;
    }
    /* At its limit the kernel stops without a word. */
    walk->trace->truncated |= sample->chain_length > PERF_MAX_STACK_DEPTH;
}

static const UnwindRule *rule_of(const Walk *walk, int site)
{
    static const UnwindRule by_frame_pointer = {.kind = UNWIND_FRAME_POINTER};
    static const UnwindRule none = {.kind = UNWIND_NONE};

    if (walk->file->kind == FILE_JIT)
        return &by_frame_pointer;
    Sites *sites = walk->scene->sites;
    UnwindRule *rule = &sites->all.items[site].rule;
    if (rule->kind != UNWIND_PENDING)
        return rule;
    const SiteKey *key = &sites->all.items[site].key;
    const UnwindRule *nearby = reaches_find(&sites->reaches, key->file, key->offset);
    if (nearby) {
        *rule = *nearby;
        return rule;
    }

    const Files *files = &walk->scene->processes->files;
    if (!files_is_reachable(files, walk->file) || files->now_ns < walk->file->no_rules_until_ns)
        return &none;
    sites_want_rule(sites, (uint32_t)site);
    return rule;
}

static const UnwindRule *visit_frame(void *context, uint64_t address)
{
    Walk *walk = context;
    /* In user mode the first frame is there already, with the event's own, more precise address. */
    bool is_there = !walk->trace->has_user_frames && walk->sample->mode == PERF_RECORD_MISC_USER;
    int site = is_there && address == walk->sample->address ? (int)walk->trace->sites[0]
                                                            : user_site(walk, address);
    if (site < 0)
        return NULL;

    walk->trace->has_user_frames = true;
    if (!is_there && !push(walk, site))
        return NULL;
    walk->trace->awaited_site = (uint32_t)site;
    return rule_of(walk, site);
}

static bool visit_guess(void *context, uint64_t address)
{
    Walk *walk = context;
    Maps *maps = walk->scene->maps;
    if ((address >= walk->gap_start && address < walk->gap_end) ||
        maps_find_gap(maps, address, &walk->gap_start, &walk->gap_end))
        return true;
    int site = maps_find(maps, address)->file ? user_site(walk, address) : -ENOENT;
    if (site >= 0)
        walk->known_guesses =
            rule_of(walk, site)->kind == UNWIND_PENDING ? 0 : walk->known_guesses + 1;
    return walk->known_guesses < KNOWN_GUESSES_MAX;
}

static void unwind_user(Walk *walk)
{
    const Sample *sample = walk->sample;
    UnwindResult result = UNWIND_STOPPED_EARLY;
    if (sample->is_64_bit) {
        UnwindInput input = {.registers = sample->registers,
                             .stack = sample->stack,
                             .stack_bytes = sample->stack_bytes};
        result = unwind_stack(&input, &(UnwindVisitor){visit_frame, visit_guess, walk});
    }
    walk->trace->has_user_frames = true;
    walk->trace->truncated = result != UNWIND_REACHED_ROOT;
    walk->trace->needs_rule = result == UNWIND_NEEDS_RULE;
}

static int sampled_site(Walk *walk)
{
    int site = -ENOENT; /* in a guest or a hypervisor */
    if (walk->sample->mode == PERF_RECORD_MISC_KERNEL)
        site = kernel_site(walk, walk->sample->address);
    if (walk->sample->mode == PERF_RECORD_MISC_USER)
        site = user_site(walk, walk->sample->address);
    if (site >= 0)
        return site;
    return site == -ENOENT ? SITE_UNMAPPED : SITE_OVERFLOW;
}

void trace_sample(const Scene *scene, const Sample *sample, Trace *out)
{
    Walk walk = {.scene = scene, .sample = sample, .trace = out};
    out->depth = 0;
    out->awaited_site = SITE_UNMAPPED;
    out->has_user_frames = out->needs_rule = false;
    push(&walk, sampled_site(&walk));

    out->truncated = scene->call_graph == CALL_GRAPH_NONE || scene->reduction != REDUCED_NOTHING;
    if (out->truncated)
        return;
    /* Nothing found from an address that we cannot place could be trusted. */
    out->truncated = out->sites[0] <= SITE_OVERFLOW;
    if (!out->truncated)
        follow_chain(&walk);
    if (!out->truncated && sample->registers)
        unwind_user(&walk);
    out->has_user_frames |= sample->mode == PERF_RECORD_MISC_USER;
}
