#include "daemon/bpf/loader.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/buffer.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/bpf/kernel-types.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

extern const BpfProgram exec_hook_program, tasks_program, walk_hook_program;

/* Where libbpf finds the kernel's types, or "" for KERNEL_BTF. It is set once. */
static char types_path[32];

typedef struct btf Btf;
DEFINE_CLEANUP(Btf, btf__free)
typedef struct bpf_object BpfObject;
DEFINE_CLEANUP(BpfObject, bpf_object__close)

static bool is_capable(cap_value_t capability)
{
    cap_t held = cap_get_proc();
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
    cap_free(held);
    return value == CAP_SET;
}

int bpf_loader_check(Error *error)
{
    if (access(KERNEL_BTF, F_OK) < 0)
        return ERROR(error, -EOPNOTSUPP,
                     "there is no " KERNEL_BTF "; the kernel needs CONFIG_DEBUG_INFO_BTF");
    if (!is_capable(CAP_SYS_ADMIN) && !(is_capable(CAP_BPF) && is_capable(CAP_PERFMON)))
        return ERROR(error, -EPERM, "BPF takes CAP_BPF and CAP_PERFMON");
    return 0;
}

PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN)
        return 0;
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            log_debug("%s", line);
    return 0;
}

static int add_types_of(const BpfProgram *program, Btf *out)
{
    CLEANUP(bpf_object__closep)
    BpfObject *object = TRY_ALLOC(bpf_object__open_mem(program->bytes, program->size, NULL));
    return btf__add_btf(out, TRY_ALLOC(bpf_object__btf(object)));
}

/* Since Linux 6.16 the file can be mapped, which spares a copy of several megabytes. */
static Btf *parse_kernel_types(void)
{
    AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    struct stat file;
    void *bytes = fstat(fd, &file) == 0
                      ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return btf__parse_raw(KERNEL_BTF);
    Btf *types = btf__new(bytes, (uint32_t)file.st_size);
    munmap(bytes, (size_t)file.st_size);
    return types;
}

/* libbpf takes other types than the kernel's only by a path, so they stay open in a memfd. */
static int write_types(void)
{
    CLEANUP(btf__freep) Btf *wanted = TRY_ALLOC(btf__new_empty());
    TRY(add_types_of(&exec_hook_program, wanted));
    TRY(add_types_of(&tasks_program, wanted));
    TRY(add_types_of(&walk_hook_program, wanted));
    CLEANUP(btf__freep) Btf *kernel = parse_kernel_types();
    if (!kernel)
        return negative_errno();
    CLEANUP(btf__freep) Btf *selected = TRY_ALLOC(btf__new_empty());
    TRY(kernel_types_select(kernel, wanted, selected));

    uint32_t size;
    const void *bytes = TRY_ALLOC(btf__raw_data(selected, &size));
    AUTO_CLOSE int fd = TRY(SYS(memfd_create("kernel-types", MFD_CLOEXEC)));
    TRY(io_write_all(fd, bytes, size));
    snprintf(types_path, sizeof(types_path), "/proc/self/fd/%d", take_fd(&fd));
    return 0;
}

static void set_up_libbpf(void)
{
    libbpf_set_print(log_libbpf);
    int r = write_types();
    if (r < 0)
        log_debug("BPF programs load with all of the kernel's types: %s", strerror(-r));
}

int bpf_loader_open(const BpfProgram *program, const void *query, size_t query_bytes,
                    struct bpf_object **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_libbpf);

    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "perfsnap");
    if (access(types_path, R_OK) == 0)
        options.btf_custom_path = types_path;
    *out = bpf_object__open_mem(program->bytes, program->size, &options);
    if (!*out)
        return negative_errno();
    return bpf_map__set_initial_value(bpf_object__find_map_by_name(*out, ".rodata.query"), query,
                                      query_bytes);
}

int bpf_loader_explain(int r, const char *linux_version, Error *error)
{
    if (r == -EPERM)
        return ERROR(error, r,
                     "bpf() is forbidden, by a seccomp filter, a security module or a user "
                     "namespace");
    return ERROR(error, r,
                 "the kernel refuses the BPF program (%m), which needs Linux %s and no "
                 "lockdown=confidentiality",
                 linux_version);
}
