/* Loads the BPF program, and reads what it writes. */
#include <bpf/bpf.h>
#include <string.h>

#include "common/base/buffer.h"
#include "daemon/bpf/loader.h"
#include "daemon/waiting/task-source.h"

#define READ_BYTES (32 * KIB) /* what the kernel writes at a time */

extern const BpfProgram tasks_program;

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

static int load(BpfSource *bpf, const TaskQuery *query)
{
    TRY(bpf_loader_open(&tasks_program, query, sizeof(*query), &bpf->object));
    TRY(bpf_object__load(bpf->object));
    bpf->marks_fd = TRY(bpf_object__find_map_fd_by_name(bpf->object, "marks"));
    bpf->source.run_check_fd =
        TRY(bpf_program__fd(bpf_object__find_program_by_name(bpf->object, "has_run")));
    bpf->link = bpf_program__attach_iter(
        bpf_object__find_program_by_name(bpf->object, "sample_tasks"), NULL);
    return bpf->link ? 0 : negative_errno();
}

int bpf_source_new(const TaskQuery *query, TaskSource **out, Error *error)
{
    TRY(bpf_loader_check(error));
    BpfSource *bpf = TRY_ALLOC(calloc(1, sizeof(*bpf)));
    bpf->source = (TaskSource){scan, repeat, forget, free_source, -1};
    int r = load(bpf, query);
    if (r < 0) {
        free_source(&bpf->source);
        return bpf_loader_explain(r, "5.15", error);
    }
    *out = &bpf->source;
    return 0;
}

bool bpf_thread_has_run(int run_check_fd, const RunCheck *check)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = check, .ctx_size_in = sizeof(*check));
    return bpf_prog_test_run_opts(run_check_fd, &run) < 0 || run.retval != 0;
}
