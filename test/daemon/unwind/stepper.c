/*
 * unwind-stepper PROGRAM [ARGUMENT]...: unwinds a program at every instruction that it executes.
 *
 * Watching each call and return gives the true stack with no help from the file's tables. It prints
 * a line for each place where the walk differs, "short" if it only stopped early and "wrong"
 * otherwise, and then how many steps there were of each outcome. Only the first thread is followed.
 *
 * It is for x86-64: on arm64 a step breaks every exclusive store, and so atomics never finish.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/base/map.h"
#include "daemon/unwind/unwinder.h"
#include "export/symbolizer/cfi/cfi.h"

enum { STACK_BYTES = 16 * KIB, MAX_MAPPINGS = 32, MAX_CALL_BYTES = 8, VDSO_BYTES = 64 * KIB };

typedef struct Mapping {
    uint64_t start, end, bias;
    char path[256];
    Cfi *cfi;
} Mapping;

typedef struct Registers {
    uint64_t sampled[17];
    uint64_t pc, sp;
} Registers;

typedef struct Caller {
    uint64_t address; /* as the unwinder should give it */
    uint64_t pc, sp;  /* once it runs again */
} Caller;

typedef struct Stepper {
    pid_t pid;
    int memory_fd;
    Mapping mappings[MAX_MAPPINGS];
    size_t mapping_count;
    char vdso[VDSO_BYTES];
    Map rules, reported;
    VEC(Caller) callers; /* outermost first */
    U64Vec walked;
    uint64_t exact, early, wrong;
} Stepper;

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(1);
    }
}

static Registers read_registers(const Stepper *stepper)
{
    struct user_regs_struct r;
    struct iovec vector = {&r, sizeof(r)};
    require(ptrace(PTRACE_GETREGSET, stepper->pid, NT_PRSTATUS, &vector) == 0, "registers");
    return (Registers){{r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.r8, r.r9,
                        r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                       r.rip,
                       r.rsp};
}

/* Where a function that has just been entered returns to. */
static uint64_t read_return_address(const Stepper *stepper, const Registers *now)
{
    uint64_t address = 0;
    require(pread(stepper->memory_fd, &address, sizeof(address), (off_t)now->sp) > 0, "stack");
    return address;
}

static void open_mapping(Stepper *stepper, Mapping *mapping, uint64_t offset)
{
    Elf *elf;
    if (strcmp(mapping->path, "[vdso]") == 0) {
        size_t size = MIN(sizeof(stepper->vdso), mapping->end - mapping->start);
        require(pread(stepper->memory_fd, stepper->vdso, size, (off_t)mapping->start) > 0, "vdso");
        elf = elf_memory(stepper->vdso, size);
    } else {
        elf = elf_begin(open(mapping->path, O_RDONLY | O_CLOEXEC), ELF_C_READ, NULL);
    }
    require(elf && cfi_new(&mapping->cfi, elf, NULL, NULL) == 0, mapping->path);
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
    snprintf(line, sizeof(line), "/proc/%d/maps", stepper->pid);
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
        *rule = cfi_find_row(mapping->cfi, address - mapping->bias).rule;
        require(unwind_rule_is_valid(rule), "a valid rule");
    }
    require(VEC_PUSH(&stepper->walked, address) == 0, "frame");
    return rule;
}

static void report(Stepper *stepper, const char *outcome, uint64_t address)
{
    const Mapping *mapping = find_mapping(stepper, address);
    if (mapping && !map_get(&stepper->reported, address))
        printf("%s %s %#" PRIx64 "\n", outcome, mapping->path, address - mapping->bias);
    require(map_put(&stepper->reported, address, stepper) == 0, "report");
}

static void check(Stepper *stepper, const Registers *now)
{
    uint8_t stack[STACK_BYTES];
    ssize_t size = pread(stepper->memory_fd, stack, sizeof(stack), (off_t)now->sp);
    stepper->walked.count = 0;
    UnwindResult result = unwind_stack(&(UnwindInput){now->sampled, stack, MAX(size, 0), NULL},
                                       &(UnwindVisitor){take_frame, NULL, stepper});

    const U64Vec *walked = &stepper->walked;
    size_t depth = stepper->callers.count;
    size_t agreed = 1;
    while (agreed < walked->count && agreed <= depth &&
           walked->items[agreed] == stepper->callers.items[depth - agreed].address)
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

static bool was_call(const Stepper *stepper, const Registers *before, const Registers *now)
{
    uint64_t return_address = read_return_address(stepper, now);
    return now->sp == before->sp - UNWIND_WORD_BYTES && return_address != now->pc &&
           return_address - before->pc - 1 < MAX_CALL_BYTES;
}

static void track(Stepper *stepper, const Registers *before, const Registers *now, bool signalled)
{
    if (signalled)
        require(VEC_PUSH(&stepper->callers, (Caller){before->pc, before->pc, before->sp}) == 0,
                "caller");
    if (signalled || was_call(stepper, before, now)) {
        uint64_t pc = read_return_address(stepper, now);
        uint64_t sp = now->sp + UNWIND_WORD_BYTES;
        require(VEC_PUSH(&stepper->callers, (Caller){pc - 1, pc, sp}) == 0, "caller");
    } else if (stepper->callers.count > 0) {
        const Caller *innermost = &stepper->callers.items[stepper->callers.count - 1];
        if (now->pc == innermost->pc && now->sp == innermost->sp)
            stepper->callers.count--;
    }
}

static int follow(Stepper *stepper)
{
    Registers before = read_registers(stepper);
    for (int signal = 0, status;;) {
        require(ptrace(PTRACE_SINGLESTEP, stepper->pid, NULL, (long)signal) == 0, "step");
        require(waitpid(stepper->pid, &status, 0) == stepper->pid, "wait");
        if (!WIFSTOPPED(status))
            return status;
        if (WSTOPSIG(status) != SIGTRAP) {
            signal = WSTOPSIG(status) == SIGCHLD ? 0 : WSTOPSIG(status);
            before = read_registers(stepper);
            continue;
        }
        Registers now = read_registers(stepper);
        track(stepper, &before, &now, TAKE(signal) != 0);
        check(stepper, &now);
        before = now;
    }
}

int main(int argc, char **argv)
{
    static Stepper stepper;
    require(argc > 1 && elf_version(EV_CURRENT) != EV_NONE, "usage: unwind-stepper PROGRAM");
    stepper.pid = fork();
    if (stepper.pid == 0) {
        require(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0, "ptrace");
        require(execv(argv[1], argv + 1) == 0, argv[1]);
    }
    int status;
    require(waitpid(stepper.pid, &status, 0) > 0 && WIFSTOPPED(status), "start");
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/mem", stepper.pid);
    stepper.memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    require(stepper.memory_fd >= 0, path);

    status = follow(&stepper);
    printf("exact=%" PRIu64 " short=%" PRIu64 " wrong=%" PRIu64 "\n", stepper.exact, stepper.early,
           stepper.wrong);
    return status != 0;
}
