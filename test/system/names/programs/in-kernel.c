/* Burns time in the kernel: in a BPF program, or with -DHASH in that hash's module. */
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

static long checked(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(EXIT_FAILURE);
    }
    return result;
}

#ifdef HASH

void burn(double seconds)
{
    static char block[1 << 16];
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash", .salg_name = HASH};
    int algorithm = (int)checked(socket(AF_ALG, SOCK_SEQPACKET, 0), "socket");
    checked(bind(algorithm, (struct sockaddr *)&address, sizeof(address)), "bind");
    int hash = (int)checked(accept(algorithm, NULL, NULL), "accept");
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        checked(write(hash, block, sizeof(block)), "write");
}

#else

/* So many that the loop around the program is a small share, in an emulator too. */
enum { MULTIPLICATIONS = 4000 };

static int program;

__attribute__((constructor)) static void load_program(void)
{
    static struct bpf_insn code[MULTIPLICATIONS + 2] = {{.code = BPF_ALU64 | BPF_MOV, .imm = 3}};
    for (int i = 1; i <= MULTIPLICATIONS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_X};
    code[MULTIPLICATIONS + 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                  .insn_cnt = MULTIPLICATIONS + 2,
                                  .prog_name = "hot"};
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "";
    program = (int)checked(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)), "bpf");
}

void burn(double seconds)
{
    static char packet[64];
    static union bpf_attr run;
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        run.test = (__typeof__(run.test)){.prog_fd = program,
                                          .data_in = (uintptr_t)packet,
                                          .data_size_in = sizeof(packet),
                                          .repeat = 250};
        checked(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)), "bpf");
    }
}

#endif
