/* Loads the BPF program, and reads what it writes. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <string.h>
#include <sys/capability.h>

#include "common/base/buffer.h"
#include "common/base/log.h"
#include "daemon/waiting/task-source.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define READ_BYTES (32 * KIB) /* what the kernel writes at a time */

extern const unsigned char bpf_program[];
extern const size_t bpf_program_bytes;

typedef struct BpfSource {
    TaskSource source;
    struct bpf_object *object;
    struct bpf_link *link;
    int marks_fd;
    Buffer input;
} BpfSource;

/* Visits the whole records that have been read, and leaves the rest. */
static int visit_records(Buffer *input, TaskVisitor *visit, void *context)
{
    size_t used = 0;
    while (input->size - used >= sizeof(TaskHeader)) {
        const TaskHeader *header = (const void *)(input->data + used);
        size_t bytes = header->has_record ? sizeof(TaskRecord) : sizeof(TaskHeader);
        if (input->size - used < bytes)
            break;
        TRY(visit(context, header->tid, header->has_record ? (const void *)header : NULL));
        used += bytes;
    }
    buffer_consume(input, used);
    return 0;
}

static int scan(TaskSource *source, TaskVisitor *visit, void *context)
{
    BpfSource *bpf = CONTAINER_OF(source, BpfSource, source);
    AUTO_CLOSE int fd = TRY(bpf_iter_create(bpf_link__fd(bpf->link)));
    buffer_truncate(&bpf->input, 0);
    for (;;) {
        size_t kept = bpf->input.size;
        void *room = TRY_ALLOC(buffer_extend(&bpf->input, READ_BYTES));
        size_t bytes = TRY(SYS(read(fd, room, READ_BYTES)));
        if (bytes == 0)
            return 0;
        buffer_truncate(&bpf->input, kept + bytes);
        TRY(visit_records(&bpf->input, visit, context));
    }
}

/* The mark stays, as it also says that the thread is followed. */
static void repeat(TaskSource *source, pid_t tid)
{
    int fd = CONTAINER_OF(source, BpfSource, source)->marks_fd;
    TaskMark mark;
    if (bpf_map_lookup_elem(fd, &tid, &mark) == 0) {
        mark.state = STATE_ON_CPU;
        bpf_map_update_elem(fd, &tid, &mark, BPF_EXIST);
    }
}

static void forget(TaskSource *source, pid_t tid)
{
    bpf_map_delete_elem(CONTAINER_OF(source, BpfSource, source)->marks_fd, &tid);
}

static void free_source(TaskSource *source)
{
    BpfSource *bpf = CONTAINER_OF(source, BpfSource, source);
    bpf_link__destroy(bpf->link);
    bpf_object__close(bpf->object);
    buffer_deinit(&bpf->input);
    free(bpf);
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

static void set_up_libbpf(void)
{
    libbpf_set_print(log_libbpf);
}

static int load(BpfSource *bpf, const TaskQuery *query)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_libbpf);

    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "perfsnap");
    bpf->object = bpf_object__open_mem(bpf_program, bpf_program_bytes, &options);
    if (!bpf->object)
        return negative_errno();
    TRY(bpf_map__set_initial_value(bpf_object__find_map_by_name(bpf->object, ".rodata.query"),
                                   query, sizeof(*query)));
    TRY(bpf_object__load(bpf->object));
    bpf->marks_fd = TRY(bpf_object__find_map_fd_by_name(bpf->object, "marks"));
    bpf->link = bpf_program__attach_iter(bpf_object__next_program(bpf->object, NULL), NULL);
    return bpf->link ? 0 : negative_errno();
}

static bool is_capable(cap_value_t capability)
{
    cap_t held = cap_get_proc();
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
    cap_free(held);
    return value == CAP_SET;
}

static int explain(int r, Error *error)
{
    if (access(KERNEL_BTF, F_OK) < 0)
        return ERROR(error, r,
                     "there is no " KERNEL_BTF "; the kernel needs CONFIG_DEBUG_INFO_BTF");
    if (!is_capable(CAP_SYS_ADMIN) && !(is_capable(CAP_BPF) && is_capable(CAP_PERFMON)))
        return ERROR(error, r, "BPF takes CAP_BPF and CAP_PERFMON");
    if (r == -EPERM)
        return ERROR(
            error, r,
            "bpf() is forbidden, by a seccomp filter, a security module or a user namespace");
    return ERROR(
        error, r,
        "the kernel refuses the BPF program (%m), which needs Linux 5.15 and no lockdown=confidentiality");
}

int bpf_source_new(const TaskQuery *query, TaskSource **out, Error *error)
{
    BpfSource *bpf = TRY_ALLOC(calloc(1, sizeof(*bpf)));
    bpf->source = (TaskSource){scan, repeat, forget, free_source};
    int r = load(bpf, query);
    if (r < 0) {
        free_source(&bpf->source);
        return explain(r, error);
    }
    *out = &bpf->source;
    return 0;
}
