#include "history/steps/machine.h"

#include <stdio.h>

#include "common/profile/frames.h"
#include "common/profile/idle.h"
#include "common/profile/loss.h"

enum { ENTRIES = 200, DEPTH_MAX = 24, PERIOD_NS = 10000000 };

#define PICK(random, ...)                                                                          \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[random_below(random, ARRAY_LEN(((const char *[]){__VA_ARGS__})))]

static StringId text(Profile *profile, const char *text)
{
    return OK(profile_add_text(profile, text));
}

static uint32_t kernel_location(Random *random, Profile *profile)
{
    uint32_t module = OK(catalog_add_module(&profile->catalog, MODULE_KERNEL, NULL));
    if (random_below(random, 2))
        return OK(catalog_add_unknown_location(&profile->catalog, module, random_below(random, 3)));
    Symbol symbol = {.module = module, .resolved = true};
    symbol.name = text(profile, PICK(random, "do_idle", "__do_softirq", "schedule", "ktime_get"));
    Location location = {.symbol = OK(catalog_add_symbol(&profile->catalog, &symbol))};
    return OK(catalog_add_location(&profile->catalog, &location, NULL));
}

/*
 * A name may have several symbols, with a file or without, and be inlined too; `init` is two static
 * functions. One library has two paths, and two scripts have one name.
 */
static uint32_t user_location(Random *random, Profile *profile)
{
    const char *path = PICK(random, "/bin/a", "/bin/a", "/lib/b.so", "/srv/lib/b.so", MODULE_JIT,
                            "/bin/vm", "/bin/vm", "[python]");
    uint32_t module =
        OK(catalog_add_module(&profile->catalog, path, strstr(path, "b.so") ? "0b" : NULL));
    if (strcmp(path, "/bin/vm") == 0)
        catalog_mark_runtime(&profile->catalog, module, LANGUAGE_PYTHON);
    if (random_below(random, 20) == 0)
        return OK(catalog_add_unknown_location(&profile->catalog, module, random_below(random, 3)));

    const char *name = PICK(random, "main", "run", "run.cold", "parse", "init");
    Symbol symbol = {.module = module, .name = text(profile, name), .resolved = true, .size = 2};
    symbol.file = text(profile, strcmp(name, "init") == 0 ? PICK(random, "x.c", "y.c")
                                                          : PICK(random, "m.c", "src/m.c", ""));
    symbol.address = random_below(random, 2);
    symbol.code = (uint8_t[]){0x90, 0xc3};
    Location location = {.symbol = OK(catalog_add_symbol(&profile->catalog, &symbol))};
    location.offset = location.line = random_below(random, 2);
    location.inlined_count = random_below(random, 4) == 0 ? 1 + random_below(random, 2) : 0;
    Inlined inlined[2];
    for (size_t i = 0; i < ARRAY_LEN(inlined); i++) {
        name = PICK(random, "parse", "min", "init");
        const char *file = strcmp(name, "parse") == 0 ? "m.c" : PICK(random, "x.c", "m.h");
        inlined[i] = (Inlined){text(profile, name), text(profile, file), 3};
    }
    return OK(catalog_add_location(&profile->catalog, &location, inlined));
}

static uint32_t add_thread(Profile *window, uint32_t pid, uint32_t tid, const char *name,
                           uint64_t started_ns)
{
    Process process = {.pid = pid, .name = text(window, name), .started_ns = started_ns};
    return OK(
        profile_add_thread(window, &(Thread){OK(profile_add_process(window, &process)), tid, 0}));
}

static uint32_t add_server(Profile *window, uint32_t thread)
{
    return add_thread(window, MACHINE_SERVER_PID, MACHINE_SERVER_PID + thread, "server", NS_PER_S);
}

static void add_samples(Profile *window, const EntryKey *key, uint32_t second, uint64_t samples)
{
    Count count = {samples, samples * PERIOD_NS, 0};
    uint32_t entry = OK(profile_add_entry(window, key, count));
    OK(VEC_PUSH(&window->buckets, (TimeBucket){entry, second, count}));
    OK(profile_add_cpu(window,
                       &(CpuCount){.event = key->event, .cpu = entry % 2, .samples = samples}));
}

/* The first entries are the compilers', so that each has some. */
static void add_entry(Random *random, Profile *window, uint32_t number, uint32_t entry)
{
    bool of_compiler = entry < 8 * MACHINE_COMPILERS, of_pid_0 = !of_compiler && entry % 4 == 0;
    uint32_t pid = 100 + number * MACHINE_COMPILERS + entry % MACHINE_COMPILERS;
    EntryKey key = {.event = random_below(random, 4) == 0, .cpu = CPU_ANY};
    key.thread = of_compiler ? add_thread(window, pid, pid, "cc", window->start_ns)
                 : of_pid_0  ? add_thread(window, 0, 0, PICK(random, "swapper", NAME_EXCLUDED), 0)
                             : add_server(window, entry % 3);
    key.cgroup = text(window, PICK(random, "/a.service", "/b.service"));

    uint32_t frames[DEPTH_MAX];
    size_t depth = 1 + random_below(random, of_pid_0 ? 6 : DEPTH_MAX);
    for (size_t i = 0; i < depth; i++)
        frames[i] = of_pid_0 ? kernel_location(random, window) : user_location(random, window);
    key.stack = OK(profile_add_stack(window, frames, depth, random_below(random, 10) == 0));
    add_samples(window, &key, random_below(random, 60), 1 + random_below(random, 3));
}

/* One second stalls and one is throttled, and some lost samples have no second. */
static void add_losses(Random *random, Profile *window)
{
    Loss stall = {
        {.second = 10 + random_below(random, 10)}, .samples = 30, .weight = 30 * PERIOD_NS};
    OK(profile_add_loss(window, &stall));
    OK(profile_add_loss(window, &(Loss){{.second = 30}, .throttled_ns = 77, .weight = 77}));
    OK(profile_add_cpu(window, &(CpuCount){.lost = stall.samples + 11, .throttled = 1}));
}

void machine_window(uint32_t number, Profile *window)
{
    Random random = random_seeded();
    random.state = stable_hash_pair(random.state, number);
    window->start_ns = MACHINE_START_NS + number * MACHINE_WINDOW_NS;
    window->end_ns = window->start_ns + MACHINE_WINDOW_NS;
    OK(VEC_PUSH(&window->sources, (Source){.host = text(window, "h"),
                                           .start_ns = window->start_ns,
                                           .end_ns = window->end_ns}));
    OK(profile_add_event(window,
                         &(ProfileEvent){text(window, "cpu-clock"), text(window, UNIT_NANOSECONDS),
                                         .frequency_hz = 100}));
    OK(profile_add_event(window, &(ProfileEvent){text(window, "faults"), text(window, UNIT_EVENTS),
                                                 .period = PERIOD_NS}));
    if (number == MACHINE_PAUSED)
        return;
    for (uint32_t i = 0; i < ENTRIES; i++)
        add_entry(&random, window, number, i);
    if (number % 3 == 0)
        add_losses(&random, window);
}

void machine_add_spike(Profile *window, uint32_t second, uint32_t depth, uint64_t samples)
{
    uint32_t frames[DEPTH_MAX * 4];
    ck_assert_uint_le(depth, ARRAY_LEN(frames));
    for (uint32_t i = 0; i < depth; i++)
        frames[i] = OK(catalog_add_placeholder(&window->catalog, "spike"));
    EntryKey key = {add_server(window, 0), OK(profile_add_stack(window, frames, depth, false)),
                    .cpu = CPU_ANY};
    add_samples(window, &key, second, samples);
}

static uint32_t library_location(Profile *profile)
{
    uint32_t module = OK(catalog_add_module(&profile->catalog, "/lib/libc.so.6", NULL));
    return OK(catalog_add_unknown_location(&profile->catalog, module, 0));
}

/* As inlined code of C++'s library, which is not where the wait belongs. */
static uint32_t calling_location(Random *random, Profile *profile)
{
    uint32_t position = user_location(random, profile);
    Location location = profile->catalog.locations.items[position];
    Inlined inlined[] = {{text(profile, "std::mutex::lock"), 0, 1}, {text(profile, "get"), 0, 2}};
    location.inlined_count = random_below(random, 3);
    return OK(catalog_add_location(&profile->catalog, &location, inlined));
}

static void add_wait(Random *random, Profile *window, uint32_t number, uint32_t entry)
{
    uint32_t compiler = 100 + number * MACHINE_COMPILERS;
    uint32_t shell = 10000 + number * MACHINE_COMPILERS + entry;
    EntryKey key = {.event = 2, .cpu = CPU_ANY, .wait = 1 + random_below(random, WAIT_KINDS - 1)};
    key.thread = entry < MACHINE_COMPILERS
                     ? add_thread(window, shell, shell, "sh", window->start_ns)
                 : entry % 10 == 0 ? add_thread(window, compiler, compiler, "cc", window->start_ns)
                                   : add_server(window, entry % 3);
    key.cgroup = text(window, PICK(random, "/a.service", "/b.service"));
    char peer[32];
    snprintf(peer, sizeof(peer), "10.0.0.1:%u", number * ENTRIES + entry);
    key.on = text(window, key.wait == WAIT_DISK ? MACHINE_TARGET : peer);

    uint32_t frames[DEPTH_MAX] = {kernel_location(random, window), kernel_location(random, window),
                                  library_location(window), calling_location(random, window)};
    size_t depth = 3 + random_below(random, DEPTH_MAX - 2);
    for (size_t i = 4; i < depth; i++)
        frames[i] = user_location(random, window);
    key.stack = OK(profile_add_stack(window, frames, depth, false));
    add_samples(window, &key, random_below(random, 60), key.wait == WAIT_IDLE ? 5000 : 1);
}

static void add_usage(Random *random, Profile *window, Usage usage)
{
    for (usage.start_ns = window->start_ns; usage.start_ns < window->end_ns;
         usage.start_ns = usage.end_ns) {
        usage.end_ns = usage.start_ns + MACHINE_WINDOW_NS / 2;
        for (Resource resource = 0; resource < RESOURCES; resource++)
            usage_set(&usage, resource, random_below(random, 1000000));
        OK(VEC_PUSH(&window->usage, usage));
    }
}

void machine_add_waits(uint32_t number, Profile *window)
{
    Random random = random_seeded();
    random.state = stable_hash_pair(random.state, ~number);
    OK(profile_add_event(window, &(ProfileEvent){text(window, EVENT_WAITING),
                                                 text(window, UNIT_NANOSECONDS), .frequency_hz = 1,
                                                 .kind = SAMPLE_WAITING}));
    if (number == MACHINE_PAUSED)
        return;
    for (uint32_t i = 0; i < ENTRIES / 2; i++)
        add_wait(&random, window, number, i);

    StringId cgroup = text(window, "/a.service");
    add_usage(&random, window, (Usage){.scope = USAGE_OF_MACHINE});
    add_usage(&random, window, (Usage){.scope = USAGE_OF_CGROUP, .cgroup = cgroup});
    for (uint32_t pid = 8; pid <= 9; pid++) {
        Process cache = {.pid = pid, .name = text(window, "cache"), .started_ns = NS_PER_S};
        add_usage(&random, window,
                  (Usage){0, USAGE_OF_PROCESS, cgroup,
                          .process = OK(profile_add_process(window, &cache))});
    }
    VEC_FOREACH (process, &window->processes)
        process->lineage =
            (Lineage){1 + process->pid % 2, text(window, process->pid % 2 ? "a" : "b"),
                      text(window, "sh"), text(window, process->pid % 3 ? "make" : "cron")};
}

static uint64_t mix(uint64_t hash, const Profile *profile, StringId id)
{
    return hash_pair(hash,
                     hash_bytes(profile_text(profile, id), strlen(profile_text(profile, id))));
}

static uint64_t hash_function(const Profile *profile, uint32_t location)
{
    Frame frame = location_frame(&profile->catalog, location, 0);
    const Module *module = &profile->catalog.modules.items[frame.module];
    uint64_t hash = mix(frame.inlined, profile, module->build_id ?: module->name);
    return mix(mix(hash, profile, frame.name), profile,
               profile->catalog.symbols.items[frame.symbol].name);
}

static uint64_t hash_script_function(const Profile *profile, const Stack *stack)
{
    const uint32_t *frames = profile_frames(profile, stack);
    for (uint32_t i = 0; i < stack->depth; i++)
        if (location_module(&profile->catalog, frames[i])->language == LANGUAGE_PYTHON)
            return hash_function(profile, frames[i]);
    for (uint32_t i = 0; i < stack->depth; i++)
        if (location_frame(&profile->catalog, frames[i], 0).kind == FRAME_LANGUAGE)
            return hash_function(profile, frames[i]);
    return 0;
}

uint64_t digest_totals(const Profile *profile)
{
    uint64_t digest = 0;
    VEC_FOREACH (entry, &profile->entries) {
        const Stack *stack = &profile->stacks.items[entry->key.stack];
        uint64_t hash = hash_pair(hash_function(profile, profile_leaf(profile, entry)),
                                  hash_script_function(profile, stack));
        hash = hash_pair(hash, 2 * stack->truncated + entry_is_idle(profile, entry));
        hash = mix(hash, profile, profile_process_of(profile, entry)->name);
        hash = mix(hash, profile, profile->events.items[entry->key.event].name);
        hash = mix(hash, profile, entry->key.cgroup);
        digest += hash * entry->count.samples + hash_pair(hash, 1) * entry->count.weight +
                  hash_pair(hash, 2) * entry->count.missed;
    }
    return digest;
}

uint64_t digest_coverage(const Profile *profile)
{
    uint64_t digest = 0;
    VEC_FOREACH (cpu, &profile->cpus) {
        uint64_t hash = mix(cpu->cpu, profile, profile->events.items[cpu->event].name);
        digest += hash * cpu->samples + hash_pair(hash, 1) * cpu->lost +
                  hash_pair(hash, 2) * cpu->throttled;
    }
    VEC_FOREACH (loss, &profile->losses)
        digest += hash_pair(0, 3) * loss->samples + hash_pair(0, 4) * loss->throttled_ns +
                  hash_pair(0, 5) * (loss->stalled ? loss_duration_ns(profile, loss) : 0);
    for (uint32_t i = 0; i < profile->sources.count; i++) {
        const Source *source = &profile->sources.items[i];
        bool sampled = profile_has_sampled(profile, i, EVENT_ANY);
        digest += hash_pair(source->end_ns, sampled) - hash_pair(source->start_ns, sampled);
    }
    return digest;
}
