/* What a symbolizer that has been taken over can see of a process, which here is the test's own. */
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/base/io.h"
#include "daemon/processes/pinned-jit.h"
#include "daemon/symbolization/memory-broker.h"
#include "support/unit.h"

/* A page of code between two of data. */
typedef struct Process {
    uint8_t *code;
    size_t page_bytes;
    PinnedFile *pinned;
    Broker broker;
} Process;

static void process_init(Process *process)
{
    size_t page_bytes = (size_t)getpagesize();
    uint8_t *pages =
        mmap(NULL, 3 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    for (size_t i = 0; i < 3 * page_bytes; i++)
        pages[i] = (uint8_t)(i % 251);
    *process = (Process){pages + page_bytes, page_bytes, .broker.cancel_fd = -1};
    OK(SYS(mprotect(process->code, page_bytes, PROT_READ | PROT_EXEC)));
    OK(pinned_file_open_jit(&process->pinned, &(JitProcess){.pid = getpid()}));
}

static void process_deinit(Process *process)
{
    munmap(process->code - process->page_bytes, 3 * process->page_bytes);
    pinned_file_unref(process->pinned);
    broker_deinit(&process->broker);
}

#define PROCESS(name)                                                                              \
    CLEANUP(process_deinit) Process name;                                                          \
    process_init(&name)

/* Returns how many bytes came, which must be the right ones, or the errno that came alone. */
static int need(MemoryBroker *memory, const uint8_t *address, size_t size)
{
    int ends[2];
    OK(SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, ends)));
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    CLEANUP(buffer_deinit) Buffer body = {0};
    BUFFER_PUT_NUMBERS(&body, (uintptr_t)address, size);
    TRY(memory_broker_serve(memory, &body, &(MessageSocket){.fd = ours}));

    AUTO_CLOSE int fd = -1;
    ck_assert_int_eq(message_receive(&(MessageSocket){.fd = theirs}, &body, &fd), GIVE_MEMORY);
    ck_assert_int_eq(fd, -1);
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

static int need_in_new_request(Process *process, const uint8_t *address, size_t size)
{
    CLEANUP(memory_broker_deinit)
    MemoryBroker memory = {&process->broker, .pinned = process->pinned};
    return need(&memory, address, size);
}

static void expect_only_code(bool can_query)
{
    PROCESS(process);
    if (!can_query)
        hide_query(process.pinned);
    const uint8_t *end = process.code + process.page_bytes;
    CLEANUP(memory_broker_deinit) MemoryBroker memory = {&process.broker, .pinned = process.pinned};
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
    CLEANUP(memory_broker_deinit) MemoryBroker memory = {&process.broker, .pinned = scripts};
    ck_assert_int_eq(need(&memory, process.code - 8, 8), 8);
    ck_assert_int_eq(need(&memory, above - 8, 16), 8);
    ck_assert_int_eq(need(&memory, above, 8), -EACCES);
}
END_TEST

START_TEST(code_that_has_become_data_is_not_copied)
{
    PROCESS(process);
    OK(need_in_new_request(&process, process.code, 8));
    OK(SYS(mprotect(process.code, process.page_bytes, PROT_READ | PROT_WRITE)));
    ck_assert_int_eq(need_in_new_request(&process, process.code, 8), -EACCES);
}
END_TEST

START_TEST(a_request_on_a_file_gets_no_memory)
{
    PROCESS(process);
    CLEANUP(pinned_file_unrefp) PinnedFile *file = NULL;
    OK(pinned_file_new(&file, PINNED_ELF, "/app"));
    ck_assert_int_eq(need(&(MemoryBroker){&process.broker, .pinned = file}, process.code, 8),
                     -EACCES);
    ck_assert_int_eq(need(&(MemoryBroker){&process.broker, .pinned = NULL}, process.code, 8),
                     -EACCES);
}
END_TEST

START_TEST(a_stuck_process_is_waited_for_once_and_spares_the_others)
{
    PROCESS(stuck);
    PROCESS(healthy);
    closep(&stuck.pinned->maps);
    stuck.pinned->maps = OK(SYS(eventfd(0, EFD_CLOEXEC))); /* on which read() blocks */
    CLEANUP(memory_broker_deinit) MemoryBroker memory = {&healthy.broker, .pinned = stuck.pinned};
    ck_assert_int_eq(need(&memory, stuck.code, 8), -ETIMEDOUT);
    ck_assert_int_eq(need(&memory, stuck.code, 8), -ETIME);
    OK(need_in_new_request(&healthy, healthy.code, 8));
}
END_TEST

START_TEST(slow_copies_end_once_they_add_up_to_a_stall)
{
    PROCESS(process);
    CLEANUP(memory_broker_deinit) MemoryBroker memory = {&process.broker, .pinned = process.pinned};
    OK(need(&memory, process.code, 8));
    ck_assert_uint_gt(memory.waited_ns, 0);
    memory.waited_ns += STALL_TIMEOUT_MS * NS_PER_MS;
    ck_assert_int_eq(need(&memory, process.code, 8), -ETIME);
}
END_TEST

UNIT_TESTS(a_runtime_gets_data_too_unless_it_is_unreadable, only_executable_memory_is_copied,
           code_that_has_become_data_is_not_copied, a_request_on_a_file_gets_no_memory,
           a_stuck_process_is_waited_for_once_and_spares_the_others,
           slow_copies_end_once_they_add_up_to_a_stall)
