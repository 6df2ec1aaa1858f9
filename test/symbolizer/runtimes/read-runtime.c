/*
 * Prints the script stacks of a process without the daemon, in the form that stacks.h gives.
 *
 *     read-runtime PID          stops the process with ptrace for the while
 *     read-runtime PID IMAGE    also records the least that gives the same stacks
 *     read-runtime --replay IMAGE
 *
 * Images in test/fuzz/corpus/runtime/ are the seeds of that fuzz target.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "excerpt.h"
#include "image.h"
#include "symbolizer/runtimes/runtimes.h"

#define IMAGE_MAX_BYTES (16 * MIB)

typedef VEC(StoppedThread) Threads;

typedef struct Tracee {
    pid_t pid;
    Buffer chunks; /* of all that has been read */
} Tracee;

DEFINE_CLEANUP(FILE, fclose)

static int read_register_set(pid_t tid, uintptr_t set, void *out, size_t size)
{
    struct iovec vector = {out, size};
    return (int)SYS(ptrace(PTRACE_GETREGSET, tid, set, &vector));
}

static int stop_thread(pid_t tid, Threads *threads)
{
    struct user_regs_struct r = {0};
    TRY(SYS(ptrace(PTRACE_SEIZE, tid, 0, 0)));
    TRY(SYS(ptrace(PTRACE_INTERRUPT, tid, 0, 0)));
    TRY(SYS(waitpid(tid, NULL, __WALL)));
    TRY(read_register_set(tid, NT_PRSTATUS, &r, sizeof(r)));
#ifdef __x86_64__
    StoppedThread thread = {r.rip, r.rsp, r.rbp, 0, {r.r14, r.r15}, r.fs_base, (uint64_t)tid};
#else
    StoppedThread thread = {r.pc, r.sp,         r.regs[29], r.regs[30], {r.regs[27], r.regs[28]},
                            0,    (uint64_t)tid};
    TRY(read_register_set(tid, NT_ARM_TLS, &thread.thread_pointer, sizeof(thread.thread_pointer)));
#endif
    return VEC_PUSH(threads, thread);
}

/* They go on when this program ends. */
static int stop_threads(pid_t pid, Threads *threads)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    CLEANUP(closedirp) DIR *tasks = opendir(path);
    if (!tasks)
        return negative_errno();
    for (const struct dirent *task; (task = readdir(tasks));)
        if (task->d_name[0] != '.')
            TRY(stop_thread((pid_t)strtol(task->d_name, NULL, 10), threads));
    return 0;
}

static int find_runtime(pid_t pid, ElfFile *out, uint64_t *out_load_bias)
{
    char line[2 * PATH_MAX];
    snprintf(line, sizeof(line), "/proc/%d/maps", pid);
    CLEANUP(fclosep) FILE *maps = fopen(line, "re");
    while (maps && fgets(line, sizeof(line), maps)) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        CLEANUP(elf_file_close) ElfFile file = {0};
        uint64_t elf_address;
        if (path && strstr(line, "p 00000000 ") &&
            elf_file_open(&file, SYS(open(path, O_RDONLY | O_CLOEXEC))) == 0 &&
            runtimes_recognize(&file) && elf_file_address_of(&file, 0, &elf_address)) {
            *out_load_bias = strtoull(line, NULL, 16) - elf_address;
            *out = TAKE(file);
            return 0;
        }
    }
    return -ENOENT;
}

/* A chunk of zeros is kept only at the start of a page of memory, which it makes readable. */
static void add_chunks(Buffer *chunks, uint64_t place, const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[IMAGE_CHUNK_BYTES];
    for (size_t done = 0; done < size; done += IMAGE_CHUNK_BYTES) {
        ImageChunk chunk = {.place = place + done};
        memcpy(chunk.bytes, bytes + done, MIN(size - done, sizeof(chunk.bytes)));
        bool starts_page = !(place & IMAGE_IN_FILE) && chunk.place % 4096 == 0;
        if (starts_page || memcmp(chunk.bytes, zeros, sizeof(zeros)) != 0)
            buffer_append(chunks, &chunk, sizeof(chunk));
    }
}

static int add_file(Buffer *chunks, const ElfFile *file)
{
    Language language = runtimes_recognize(file)->language;
    AUTO_FREE uint8_t *excerpt = NULL;
    if (language == LANGUAGE_NODE || language == LANGUAGE_JAVA) {
        excerpt = TRY_ALLOC(calloc(1, file->size));
        TRY(excerpt_copy(file, excerpt));
    }
    add_chunks(chunks, IMAGE_IN_FILE, excerpt ?: file->bytes, file->size);
    return buffer_status(chunks);
}

static int copy_from_tracee(void *context, uint64_t runtime_address, void *out, size_t size)
{
    Tracee *tracee = context;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's. */
    struct iovec local = {out, size}, remote = {(void *)(uintptr_t)runtime_address, size};
    int copied = (int)TRY(SYS(process_vm_readv(tracee->pid, &local, 1, &remote, 1, 0)));
    add_chunks(&tracee->chunks, runtime_address, out, (size_t)copied);
    return copied;
}

static bool prints(const Buffer *image, const char *expected)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    return image_print_stacks(cursor_of(image->data, image->size), &text, NULL) == 0 &&
           text_equal(buffer_text(&text), expected);
}

/* Leaves out ever shorter runs of the chunks that begin at `start`, where that changes nothing. */
static int minimize(Buffer *image, size_t start, const char *expected)
{
    for (size_t run = (image->size - start) / sizeof(ImageChunk) / 2; run > 0; run /= 2) {
        for (size_t at = start; at < image->size;) {
            size_t end = MIN(at + run * sizeof(ImageChunk), image->size);
            CLEANUP(buffer_deinit) Buffer shorter = {0};
            buffer_append(&shorter, image->data, at);
            buffer_append(&shorter, image->data + end, image->size - end);
            TRY(buffer_status(&shorter));
            if (prints(&shorter, expected)) {
                buffer_deinit(image);
                *image = TAKE(shorter);
            } else {
                at = end;
            }
        }
    }
    return 0;
}

static int record(const StoppedProcess *process, const char *expected, const char *path,
                  Error *error)
{
    const Tracee *tracee = process->context;
    const ElfFile *file = process->file;
    CLEANUP(buffer_deinit) Buffer image = {0};
    ImageHeader header = {file->size, process->load_bias, process->thread_count};
    buffer_append(&image, &header, sizeof(header));
    buffer_append(&image, process->threads, process->thread_count * sizeof(StoppedThread));
    size_t start = image.size;
    buffer_append(&image, tracee->chunks.data, tracee->chunks.size);
    TRY(add_file(&image, file));
    if (!prints(&image, expected))
        return ERROR(error, -EINVAL, "the image does not give the same stacks");

    TRY(minimize(&image, start, expected));
    AUTO_CLOSE int fd = TRY(SYS(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)));
    return io_write_all(fd, image.data, image.size);
}

static int trace(Tracee *tracee, const char *image_path, Buffer *out, Error *error)
{
    CLEANUP(elf_file_close) ElfFile file = {0};
    AUTO_VEC Threads threads = {0};
    StoppedProcess process = {.file = &file, .copy = copy_from_tracee, .context = tracee};
    TRY(stop_threads(tracee->pid, &threads));
    if (find_runtime(tracee->pid, &file, &process.load_bias) < 0)
        return ERROR(error, -ENOENT, "process %d maps no runtime", tracee->pid);
    process.threads = threads.items;
    process.thread_count = threads.count;
    TRY(stacks_print(&process, out, error));
    return image_path ? record(&process, buffer_text(out), image_path, error) : 0;
}

static int replay(const char *path, Buffer *out, Error *error)
{
    CLEANUP(buffer_deinit) Buffer image = {0};
    TRY(io_read_file(AT_FDCWD, path, IMAGE_MAX_BYTES, &image));
    return image_print_stacks(cursor_of(image.data, image.size), out, error);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: read-runtime PID [IMAGE] | --replay IMAGE\n", stderr);
        return EXIT_USAGE;
    }
    CLEANUP(buffer_deinit) Buffer text = {0};
    Tracee tracee = {.pid = (pid_t)strtol(argv[1], NULL, 10)};
    Error error = {0};
    int r = argc == 3 && text_equal(argv[1], "--replay") ? replay(argv[2], &text, &error)
                                                         : trace(&tracee, argv[2], &text, &error);
    buffer_deinit(&tracee.chunks);
    fputs(buffer_text(&text), stdout);
    if (r < 0)
        fprintf(stderr, "read-runtime: %s\n", error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
