/* What a symbolizer that has been taken over can see of a process, which here is the test's own. */
#include <sys/mman.h>

#include "common/base/io.h"
#include "daemon/processes/pinned-jit.h"
#include "daemon/symbolization/memory-broker.h"
#include "support/unit.h"

/* A page of code between two of data. */
typedef struct Process {
    uint8_t *code;
    size_t page_bytes;
    PinnedFile *pinned;
} Process;

static void process_init(Process *process)
{
    size_t page_bytes = (size_t)getpagesize();
    uint8_t *pages =
        mmap(NULL, 3 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    for (size_t i = 0; i < 3 * page_bytes; i++)
        pages[i] = (uint8_t)(i % 251);
    *process = (Process){pages + page_bytes, page_bytes, NULL};
    OK(SYS(mprotect(process->code, page_bytes, PROT_READ | PROT_EXEC)));
    OK(pinned_file_open_jit(&process->pinned, &(JitProcess){.pid = getpid()}));
}

static void process_deinit(Process *process)
{
    munmap(process->code - process->page_bytes, 3 * process->page_bytes);
    pinned_file_unref(process->pinned);
}

#define PROCESS(name)                                                                              \
    CLEANUP(process_deinit) Process name;                                                          \
    process_init(&name)

typedef struct Request {
    PinnedFile *pinned;
    Permitted permitted;
} Request;

static void request_deinit(Request *request)
{
    VEC_DEINIT(&request->permitted.ranges);
}

/* Returns how many bytes came, which must be the right ones, or the errno that came alone. */
static int need(Request *request, const uint8_t *address, size_t size)
{
    CLEANUP(buffer_deinit) Buffer asked = {0};
    CLEANUP(buffer_deinit) Buffer body = {0};
    BUFFER_PUT_NUMBERS(&asked, (uintptr_t)address, size);
    TRY(memory_broker_copy(&request->permitted, request->pinned, NEED_MEMORY, &asked, &body));
    Cursor in = cursor_of(body.data, body.size);
    int r = -(int)cursor_number32(&in);
    ck_assert_uint_le(in.left, r == 0 ? size : 0);
    if (r == 0)
        ck_assert_mem_eq(in.next, address, in.left);
    return r ?: (int)in.left;
}

/* In a plain file, the mappings can only be listed, as before Linux 6.11. */
static void hide_query(PinnedFile *pinned)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    OK(io_read_to_end(pinned->maps, 16 * MIB, &text));
    closep(&pinned->maps);
    pinned->maps = OK(SYS(memfd_create("maps", MFD_CLOEXEC)));
    ck_assert_int_eq(write(pinned->maps, text.data, text.size), text.size);
}

static void expect_only_code(bool can_query)
{
    PROCESS(process);
    if (!can_query)
        hide_query(process.pinned);
    const uint8_t *end = process.code + process.page_bytes;
    CLEANUP(request_deinit) Request memory = {.pinned = process.pinned};
    ck_assert_int_eq(need(&memory, process.code, NEED_MEMORY_MAX_BYTES), process.page_bytes);
    ck_assert_int_eq(need(&memory, end - 8, 7), 7);
    ck_assert_int_eq(need(&memory, end - 8, 9), 8);
    ck_assert_int_eq(need(&memory, end, 1), -EACCES);
    ck_assert_int_eq(need(&memory, process.code - 1, 2), -EACCES);
    ck_assert_int_eq(need(&memory, (const uint8_t *)&process, 8), -EACCES);
    ck_assert_int_eq(need(&memory, (const uint8_t *)UINTPTR_MAX, 8), -EACCES);
    ck_assert_int_eq(need(&memory, process.code, NEED_MEMORY_MAX_BYTES + 1), -EBADMSG);
}

START_TEST(only_executable_memory_is_copied)
{
    expect_only_code(true);
    expect_only_code(false);
}
END_TEST

START_TEST(a_runtime_gets_data_too_unless_it_is_unreadable)
{
    PROCESS(process);
    CLEANUP(pinned_file_unrefp) PinnedFile *scripts = NULL;
    OK(pinned_file_open_scripts(&scripts, "[python]", getpid(), process.pinned,
                                (RuntimeMapping){0}));
    uint8_t *above = process.code + process.page_bytes;
    OK(SYS(mprotect(above, process.page_bytes, PROT_NONE)));
    CLEANUP(request_deinit) Request memory = {.pinned = scripts};
    ck_assert_int_eq(need(&memory, process.code - 8, 8), 8);
    ck_assert_int_eq(need(&memory, above - 8, 16), 8);
    ck_assert_int_eq(need(&memory, above, 8), -EACCES);
}
END_TEST

START_TEST(a_request_on_a_file_gets_no_memory)
{
    PROCESS(process);
    CLEANUP(pinned_file_unrefp) PinnedFile *file = NULL;
    OK(pinned_file_new(&file, PINNED_ELF, "/app"));
    ck_assert_int_eq(need(&(Request){.pinned = file}, process.code, 8), -EACCES);
    ck_assert_int_eq(need(&(Request){.pinned = NULL}, process.code, 8), -EACCES);
}
END_TEST

UNIT_TESTS(a_runtime_gets_data_too_unless_it_is_unreadable, only_executable_memory_is_copied,
           a_request_on_a_file_gets_no_memory)
