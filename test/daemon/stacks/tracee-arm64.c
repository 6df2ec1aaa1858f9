#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "tracee.h"

enum { X30 = 30, SP = 31, ZERO = 31, PC = 32, PSTATE = 33, INSTRUCTION_BYTES = 4 };

typedef struct RegisterSet {
    uint64_t words[PSTATE + 1];
} RegisterSet;

static void transfer(const Tracee *tracee, enum __ptrace_request request, RegisterSet *set)
{
    struct iovec vector = {set, sizeof(*set)};
    require(ptrace(request, tracee->pid, NT_PRSTATUS, &vector) == 0, "registers");
}

static uint32_t read_instruction(const Tracee *tracee, uint64_t address)
{
    uint32_t word = 0;
    require(pread(tracee->memory_fd, &word, sizeof(word), (off_t)address) > 0, "code");
    return word;
}

Registers tracee_read_registers(const Tracee *tracee)
{
    RegisterSet set = {0};
    transfer(tracee, PTRACE_GETREGSET, &set);
    Registers registers = {.pc = set.words[PC], .sp = set.words[SP]};
    memcpy(registers.sampled, set.words, sizeof(registers.sampled));
    return registers;
}

uint64_t tracee_read_return_address(UNUSED const Tracee *tracee, const Registers *now)
{
    return now->sampled[X30];
}

bool tracee_has_called(const Tracee *tracee, const Registers *before, const Registers *now)
{
    uint64_t return_address = tracee_read_return_address(tracee, now);
    return return_address == before->pc + INSTRUCTION_BYTES && return_address != now->pc;
}

/*
 * A step breaks the reservation that stxr and stlxr need, so an atomic would never finish. Their
 * store is made here, which is right unless another thread has written that word meanwhile.
 */
bool tracee_emulate(const Tracee *tracee, const Registers *now)
{
    uint32_t word = read_instruction(tracee, now->pc);
    if ((word & 0x3fe00000) != 0x08000000)
        return false;

    RegisterSet set = {0};
    transfer(tracee, PTRACE_GETREGSET, &set);
    unsigned source = word & 31, base = word >> 5 & 31, status = word >> 16 & 31;
    uint64_t value = source == ZERO ? 0 : set.words[source];
    size_t size = (size_t)1 << (word >> 30);
    require(pwrite(tracee->memory_fd, &value, size, (off_t)set.words[base]) > 0, "store");
    if (status != ZERO)
        set.words[status] = 0;
    set.words[PC] += INSTRUCTION_BYTES;
    transfer(tracee, PTRACE_SETREGSET, &set);
    return true;
}
