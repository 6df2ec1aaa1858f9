/*
 * unwind-stepper PROGRAM [ARGUMENT]...: unwinds a program at every instruction that it executes.
 *
 * Watching each call and return gives the true stack with no help from the file's tables. It prints
 * a line for each place where the walk differs, "short" if it only stopped early and "wrong"
 * otherwise, and then how many steps there were of each outcome. The first thread is followed to
 * its end, and each thread that it starts up to its first call.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/base/map.h"
#include "daemon/stacks/unwinder.h"
#include "symbolizer/cfi/cfi.h"
#include "tracee.h"

enum { STACK_BYTES = 16 * KIB, MAX_MAPPINGS = 32, VDSO_BYTES = 64 * KIB };

typedef struct Mapping {
    uint64_t start, end, bias;
    char path[256];
    ElfFile file; /* closed for the vdso */
    Cfi *cfi;
} Mapping;

typedef struct Caller {
    uint64_t address; /* as the unwinder should give it */
    uint64_t pc, sp;  /* once it runs again */
} Caller;

typedef struct Thread {
    Tracee tracee;
    VEC(Caller) callers; /* outermost first */
    Registers now;
} Thread;

typedef struct Stepper {
    Tracee process;
    Mapping mappings[MAX_MAPPINGS];
    size_t mapping_count;
    char vdso[VDSO_BYTES];
    Map rules, reported;
    U64Vec walked;
    bool in_call; /* the next frame was not interrupted */
    uint64_t exact, early, wrong;
} Stepper;

static const ElfFile *find_file(void *file, bool is_debug_file)
{
    return is_debug_file ? NULL : file;
}

static void open_mapping(Stepper *stepper, Mapping *mapping, uint64_t offset)
{
    Elf *elf;
    if (strcmp(mapping->path, "[vdso]") == 0) {
        size_t size = MIN(sizeof(stepper->vdso), mapping->end - mapping->start);
        require(pread(stepper->process.memory_fd, stepper->vdso, size, (off_t)mapping->start) > 0,
                "vdso");
        elf = elf_memory(stepper->vdso, size);
    } else {
        elf_file_open(&mapping->file, SYS(open(mapping->path, O_RDONLY | O_CLOEXEC)));
        elf = mapping->file.elf;
    }
    require(elf && cfi_new(&mapping->cfi, elf, find_file, &mapping->file) == 0, mapping->path);
    const Elf64_Phdr *segment = elf64_getphdr(elf);
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    mapping->bias = mapping->start - offset + segment->p_offset - segment->p_vaddr;
}

static const Mapping *find_mapping(Stepper *stepper, uint64_t address)
{
    for (Mapping *known = stepper->mappings; known->end; known++)
        if (address >= known->start && address < known->end)
            return known;

    char line[512];
    snprintf(line, sizeof(line), "/proc/%d/maps", stepper->process.pid);
    FILE *maps = fopen(line, "re");
    require(maps && stepper->mapping_count + 1 < MAX_MAPPINGS, "maps");
    Mapping *found = NULL;
    while (!found && fgets(line, sizeof(line), maps)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        const char *path = strpbrk(rest, "/[");
        if (address < start || address >= end || rest[3] != 'x' || !path)
            continue;
        found = &stepper->mappings[stepper->mapping_count++];
        *found = (Mapping){.start = start, .end = end};
        snprintf(found->path, sizeof(found->path), "%.*s", (int)strcspn(path, "\n"), path);
        open_mapping(stepper, found, strtoull(rest + strlen(" r-xp "), NULL, 16));
    }
    fclose(maps);
    return found;
}

static const UnwindRule *take_frame(void *context, uint64_t address)
{
    Stepper *stepper = context;
    UnwindRule *rule = map_get(&stepper->rules, address);
    if (!rule) {
        const Mapping *mapping = find_mapping(stepper, address);
        if (!mapping)
            return NULL;
        rule = malloc(sizeof(*rule));
        require(rule && map_put(&stepper->rules, address, rule) == 0, "rule");
        *rule = cfi_find_row(mapping->cfi, address - mapping->bias, stepper->in_call).rule;
        require(unwind_rule_is_valid(rule), "a valid rule");
    }
    require(VEC_PUSH(&stepper->walked, address) == 0, "frame");
    stepper->in_call = rule->kind != UNWIND_SIGNAL;
    return rule;
}

static void report(Stepper *stepper, const char *outcome, uint64_t address)
{
    const Mapping *mapping = find_mapping(stepper, address);
    if (mapping && !map_get(&stepper->reported, address))
        printf("%s %s %#" PRIx64 "\n", outcome, mapping->path, address - mapping->bias);
    require(map_put(&stepper->reported, address, stepper) == 0, "report");
}

static void check(Stepper *stepper, const Thread *thread)
{
    const Registers *now = &thread->now;
    uint8_t stack[STACK_BYTES];
    ssize_t size = pread(thread->tracee.memory_fd, stack, sizeof(stack), (off_t)now->sp);
    stepper->walked.count = 0;
    stepper->in_call = false;
    UnwindResult result =
        unwind_stack(&(UnwindInput){now->sampled, stack, .stack_bytes = MAX(size, 0)},
                     &(UnwindVisitor){take_frame, .context = stepper});

    const U64Vec *walked = &stepper->walked;
    size_t depth = thread->callers.count;
    size_t agreed = 1;
    while (agreed < walked->count && agreed <= depth &&
           walked->items[agreed] == thread->callers.items[depth - agreed].address)
        agreed++;
    if (agreed == walked->count && result != UNWIND_REACHED_ROOT) {
        stepper->early++;
        report(stepper, "short", walked->items[agreed - 1]);
    } else if (agreed == walked->count && agreed > depth) {
        stepper->exact++;
    } else {
        stepper->wrong++;
        report(stepper, "wrong", now->pc);
    }
}

static void track(Thread *thread, bool signalled)
{
    Registers before = thread->now;
    thread->now = tracee_read_registers(&thread->tracee);
    const Registers *now = &thread->now;
    if (signalled)
        require(VEC_PUSH(&thread->callers, (Caller){before.pc, before.pc, before.sp}) == 0,
                "caller");
    if (signalled || tracee_has_called(&thread->tracee, &before, now)) {
        uint64_t pc = tracee_read_return_address(&thread->tracee, now);
        uint64_t sp = now->sp + unwind_rule_at_entry(architecture_native()->abi).cfa_offset;
        require(VEC_PUSH(&thread->callers, (Caller){pc - 1, pc, sp}) == 0, "caller");
    } else if (thread->callers.count > 0) {
        const Caller *innermost = &thread->callers.items[thread->callers.count - 1];
        if (now->pc == innermost->pc && now->sp == innermost->sp)
            thread->callers.count--;
    }
}

static int await(const Tracee *tracee)
{
    int status;
    require(waitpid(tracee->pid, &status, __WALL) == tracee->pid, "wait");
    return status;
}

/* Returns the thread's next wait status. */
static int step(const Thread *thread, int signal)
{
    if (!signal && tracee_emulate(&thread->tracee, &thread->now))
        return W_STOPCODE(SIGTRAP);
    require(ptrace(PTRACE_SINGLESTEP, thread->tracee.pid, NULL, (long)signal) == 0, "step");
    return await(&thread->tracee);
}

static void follow_new_thread(Stepper *stepper)
{
    unsigned long id;
    require(ptrace(PTRACE_GETEVENTMSG, stepper->process.pid, NULL, &id) == 0, "thread");
    Thread thread = {.tracee = {(pid_t)id, stepper->process.memory_fd}};
    require(WIFSTOPPED(await(&thread.tracee)), "thread");
    thread.now = tracee_read_registers(&thread.tracee);
    check(stepper, &thread);
    while (thread.callers.count == 0) {
        require(step(&thread, 0) == W_STOPCODE(SIGTRAP), "thread");
        track(&thread, false);
        check(stepper, &thread);
    }
    require(ptrace(PTRACE_DETACH, thread.tracee.pid, NULL, NULL) == 0, "thread");
    VEC_DEINIT(&thread.callers);
}

static int follow(Stepper *stepper)
{
    Thread thread = {.tracee = stepper->process, .now = tracee_read_registers(&stepper->process)};
    int status;
    for (int signal = 0; status = step(&thread, signal), WIFSTOPPED(status);) {
        if (status >> 16 == PTRACE_EVENT_CLONE) {
            follow_new_thread(stepper);
        } else if (WSTOPSIG(status) != SIGTRAP) {
            signal = WSTOPSIG(status) == SIGCHLD ? 0 : WSTOPSIG(status);
            thread.now = tracee_read_registers(&thread.tracee);
        } else {
            track(&thread, TAKE(signal) != 0);
            check(stepper, &thread);
        }
    }
    VEC_DEINIT(&thread.callers);
    return status;
}

int main(int argc, char **argv)
{
    static Stepper stepper;
    Tracee *process = &stepper.process;
    require(argc > 1 && elf_version(EV_CURRENT) != EV_NONE, "usage: unwind-stepper PROGRAM");
    process->pid = fork();
    if (process->pid == 0) {
        require(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0, "ptrace");
        require(execv(argv[1], argv + 1) == 0, argv[1]);
    }
    require(WIFSTOPPED(await(process)), "start");
    require(ptrace(PTRACE_SETOPTIONS, process->pid, NULL, (long)PTRACE_O_TRACECLONE) == 0,
            "options");
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/mem", process->pid);
    process->memory_fd = open(path, O_RDWR | O_CLOEXEC);
    require(process->memory_fd >= 0, path);

    int status = follow(&stepper);
    printf("exact=%" PRIu64 " short=%" PRIu64 " wrong=%" PRIu64 "\n", stepper.exact, stepper.early,
           stepper.wrong);
    return status != 0;
}
