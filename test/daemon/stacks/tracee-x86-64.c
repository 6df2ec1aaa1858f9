#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "tracee.h"

enum { MAX_CALL_BYTES = 8, DIRECT_CALL = 0xe8 };

Registers tracee_read_registers(const Tracee *tracee)
{
    struct user_regs_struct r;
    struct iovec vector = {&r, sizeof(r)};
    require(ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &vector) == 0, "registers");
    return (Registers){{r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.r8, r.r9,
                        r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                       r.rip,
                       r.rsp};
}

uint64_t tracee_read_return_address(const Tracee *tracee, const Registers *now)
{
    uint64_t address = 0;
    require(pread(tracee->memory_fd, &address, sizeof(address), (off_t)now->sp) > 0, "stack");
    return address;
}

bool tracee_has_called(const Tracee *tracee, const Registers *before, const Registers *now)
{
    uint64_t return_address = tracee_read_return_address(tracee, now);
    /* A call may lead to the very next instruction, as that of musl's _start does. */
    uint8_t opcode = 0;
    if (return_address == now->pc)
        require(pread(tracee->memory_fd, &opcode, 1, (off_t)before->pc) == 1, "code");
    return now->sp == before->sp - sizeof(return_address) &&
           (return_address != now->pc || opcode == DIRECT_CALL) &&
           return_address - before->pc - 1 < MAX_CALL_BYTES;
}

bool tracee_emulate(UNUSED const Tracee *tracee, UNUSED const Registers *now)
{
    return false;
}
