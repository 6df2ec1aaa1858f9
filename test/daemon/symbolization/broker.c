/* What a symbolizer that has been taken over can get of the daemon, and calls that hang. */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/worker/message.h"
#include "daemon/processes/pinned-jit.h"
#include "daemon/symbolization/broker.h"
#include "support/unit.h"

#define NEVER_NS (3600 * NS_PER_S)

/* The symbolizer's end of a broker's thread. */
typedef struct Link {
    Broker *broker;
    BrokerThread *thread;
    MessageSocket peer;
} Link;

static void link_init(Link *link, uint64_t timeout_ns)
{
    OK(broker_new(&link->broker, timeout_ns));
    OK(text_list_add(&broker_files(link->broker)->debug_directories, "/etc"));
    int fd = OK(broker_thread_start(link->broker, &link->thread));
    link->peer = (MessageSocket){fd, message_poll, &link->peer};
}

static void link_deinit(Link *link)
{
    broker_thread_stop(link->thread);
    broker_unref(link->broker);
    close(link->peer.fd);
}

#define LINK(name, timeout_ns)                                                                     \
    CLEANUP(link_deinit) Link name;                                                                \
    link_init(&name, timeout_ns)

static void begin_request(Link *link, PinnedFile *pinned)
{
    broker_begin_request(link->thread, &(Grant){.pinned = pinned, .memory = pinned});
}

static int end_request(Link *link)
{
    Author author;
    return broker_end_request(link->thread, &author);
}

/* Returns the reply's errno, or -ECONNRESET if the broker has hung up. */
static int receive(Link *link, MessageType expected)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    AUTO_CLOSE int fd = -1;
    MessageType type = TRY(message_receive(&link->peer, &body, &fd));
    ck_assert_int_eq(type, expected);
    ck_assert_int_eq(fd >= 0, type == GIVE_FILE && body.data[0] == 0);
    return -body.data[0];
}

static int ask_for_file(Link *link, uint64_t origin, const char *path)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, origin);
    message_put_text(&body, path);
    OK(message_send(&link->peer, NEED_FILE, &body, -1));
    return receive(link, GIVE_FILE);
}

static PinnedFile *new_file(PinnedKind kind)
{
    PinnedFile *pinned;
    OK(pinned_file_new(&pinned, kind, "/app"));
    pinned->root = OK(SYS(open("/", O_PATH)));
    return pinned;
}

/* Returns 0 if a descriptor came, or else the errno that did, or that of the request. */
static int need(PinnedKind kind, uint64_t origin, const char *path)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = new_file(kind);
    LINK(link, NEVER_NS);
    begin_request(&link, pinned);
    int r = ask_for_file(&link, origin, path);
    return end_request(&link) ?: r;
}

START_TEST(only_regular_files_outside_the_kernels_file_systems_are_opened)
{
    OK(need(PINNED_ELF, ORIGIN_PROCESS_ROOT, "/etc/passwd"));
    static const char *const refused[] = {"/proc/version", "/sys/kernel/notes", "/dev/null",
                                          "/etc"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        ck_assert_int_eq(need(PINNED_ELF, ORIGIN_PROCESS_ROOT, refused[i]), -EACCES);
    ck_assert_int_lt(need(PINNED_ELF, ORIGIN_PROCESS_ROOT, "/proc/self/exe"), 0);
}
END_TEST

START_TEST(no_path_leaves_its_origin)
{
    OK(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY, "passwd"));
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY, "../etc/passwd"), -EACCES);
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY, "/etc/passwd"), -EACCES);
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY + 1, "passwd"), -EBADMSG);
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_MODULE_LIST, ""), -EACCES);
    ck_assert_int_eq(need(PINNED_KERNEL, ORIGIN_MODULE_NOTES, "../kernel"), -EACCES);
}
END_TEST

static bool can_assume_users(void)
{
    SavedRights own = {0};
    int kept_own_rights = OK(user_assume(&(User){.uid = 1001, .gid = 1001}, &own));
    OK(user_restore(&own));
    return geteuid() == 0 && !kept_own_rights;
}

START_TEST(a_users_rights_hold_for_one_open)
{
    if (!can_assume_users())
        return;
    char path[] = "/tmp/perfsnap-broker-XXXXXX";
    AUTO_CLOSE int fd = OK(SYS(mkstemp(path)));
    OK(SYS(fchmod(fd, 0040)));
    OK(SYS(fchown(fd, 1000, 4)));
    CLEANUP(pinned_file_unrefp) PinnedFile *outsider = new_file(PINNED_ELF);
    CLEANUP(pinned_file_unrefp) PinnedFile *member = new_file(PINNED_ELF);
    member->user.groups[member->user.group_count++] = 4;
    outsider->file = OK(SYS(open(path, O_PATH)));

    LINK(link, NEVER_NS);
    for (int round = 0; round < 2; round++) {
        begin_request(&link, outsider);
        ck_assert_int_eq(ask_for_file(&link, ORIGIN_PROCESS_ROOT, path), -EACCES);
        OK(ask_for_file(&link, ORIGIN_PINNED_FILE, "")); /* which takes a capability */
        OK(end_request(&link));
        begin_request(&link, member);
        OK(ask_for_file(&link, ORIGIN_PROCESS_ROOT, path));
        OK(end_request(&link));
    }
    unlink(path);
}
END_TEST

START_TEST(only_the_symbolizer_that_was_asked_is_served_and_only_until_it_answers)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = new_file(PINNED_ELF);
    LINK(asked, NEVER_NS);
    Link other = {.peer = {.wait = message_poll, .context = &other.peer}};
    AUTO_CLOSE int fd = OK(broker_thread_start(asked.broker, &other.thread));
    other.peer.fd = fd;

    begin_request(&asked, pinned);
    ck_assert_int_eq(ask_for_file(&other, ORIGIN_DEBUG_DIRECTORY, "passwd"), -ECONNRESET);
    ck_assert_int_eq(broker_tend(&other.thread), -EBADMSG);
    OK(ask_for_file(&asked, ORIGIN_DEBUG_DIRECTORY, "passwd"));
    OK(end_request(&asked));
    ck_assert_int_eq(ask_for_file(&asked, ORIGIN_DEBUG_DIRECTORY, "passwd"), -ECONNRESET);
    broker_thread_stop(other.thread);
}
END_TEST

/* Memory, which here is the test's own */

#define SOME_CODE ((const void *)(uintptr_t)link_init)

static PinnedFile *own_code(void)
{
    PinnedFile *pinned;
    OK(pinned_file_open_jit(&pinned, &(JitProcess){.pid = getpid()}));
    return pinned;
}

/* Reading its mappings hangs, until release(). */
static PinnedFile *stuck_code(uid_t uid)
{
    PinnedFile *pinned = own_code();
    closep(&pinned->maps);
    pinned->maps = OK(SYS(eventfd(0, EFD_CLOEXEC)));
    pinned->user.uid = uid;
    return pinned;
}

/* At least one reader returns. */
static void release(const PinnedFile *stuck)
{
    OK(SYS(fcntl(stuck->maps, F_SETFL, O_NONBLOCK)));
    OK(SYS(eventfd_write(stuck->maps, 1)));
}

static void send_memory_need(Link *link, const void *address)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    BUFFER_PUT_NUMBERS(&body, (uintptr_t)address, 8);
    OK(message_send(&link->peer, NEED_MEMORY, &body, -1));
}

/* No call times out, as the broker is not tended. */
static int copy_in_new_request(Link *link, PinnedFile *pinned, const void *address)
{
    begin_request(link, pinned);
    send_memory_need(link, address);
    int r = receive(link, GIVE_MEMORY);
    OK(end_request(link));
    return r;
}

static void stall_a_request(Link *link, PinnedFile *stuck)
{
    begin_request(link, stuck);
    send_memory_need(link, SOME_CODE);
    while (poll(&(struct pollfd){.fd = link->peer.fd, .events = POLLIN}, 1, 1) == 0)
        OK(broker_tend(&link->thread));
    ck_assert_int_eq(receive(link, GIVE_MEMORY), -ETIMEDOUT);

    send_memory_need(link, SOME_CODE); /* the request has had its time */
    ck_assert_int_eq(receive(link, GIVE_MEMORY), -ETIME);
    OK(end_request(link));
}

START_TEST(code_that_has_become_data_is_not_copied)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = own_code();
    LINK(link, NEVER_NS);
    OK(copy_in_new_request(&link, pinned, page));
    OK(SYS(mprotect(page, 1, PROT_READ | PROT_WRITE)));
    ck_assert_int_eq(copy_in_new_request(&link, pinned, page), -EACCES);
    munmap(page, 1);
}
END_TEST

START_TEST(slow_copies_end_once_they_add_up_to_a_stall)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = own_code();
    LINK(link, NS_PER_MS);
    begin_request(&link, pinned);
    int r;
    do
        send_memory_need(&link, SOME_CODE);
    while ((r = receive(&link, GIVE_MEMORY)) == 0);
    ck_assert_int_eq(r, -ETIME);
    OK(end_request(&link));
    OK(copy_in_new_request(&link, pinned, SOME_CODE));
}
END_TEST

START_TEST(calls_that_hang_block_only_those_with_the_same_cause)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *stuck = stuck_code(1000);
    CLEANUP(pinned_file_unrefp) PinnedFile *same_user = own_code();
    CLEANUP(pinned_file_unrefp) PinnedFile *other_user = own_code();
    same_user->user.uid = 1000;
    other_user->user.uid = 1001;
    LINK(link, NS_PER_MS);
    stall_a_request(&link, stuck);
    OK(copy_in_new_request(&link, same_user, SOME_CODE));
    for (int i = 1; i < BROKER_STUCK_PER_CAUSE; i++)
        stall_a_request(&link, stuck);
    ck_assert_int_eq(copy_in_new_request(&link, same_user, SOME_CODE), -ETIMEDOUT);
    OK(copy_in_new_request(&link, other_user, SOME_CODE));

    release(stuck);
    int r;
    while ((r = copy_in_new_request(&link, same_user, SOME_CODE)) == -ETIMEDOUT)
        usleep(1000);
    OK(r);
}
END_TEST

START_TEST(an_answer_that_comes_before_its_need_is_served_is_void)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *stuck = stuck_code(1000);
    LINK(link, NEVER_NS);
    begin_request(&link, stuck);
    send_memory_need(&link, SOME_CODE);
    while (OK(broker_tend(&link.thread)) == 0)
        usleep(1000);
    ck_assert_int_eq(end_request(&link), -EBADMSG);
    release(stuck);
}
END_TEST

START_TEST(a_reply_that_is_left_unread_is_no_stalled_call)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = own_code();
    CLEANUP(buffer_deinit) Buffer pages = {0};
    for (int i = 0; i < NEED_PAGES_MAX; i++) /* more than a socket holds */
        buffer_put_number(&pages, (uintptr_t)SOME_CODE / NEED_PAGE_BYTES * NEED_PAGE_BYTES);
    LINK(link, 1);
    begin_request(&link, pinned);
    OK(message_send(&link.peer, NEED_PAGES, &pages, -1));
    OK(message_poll(&link.peer, POLLIN));
    ck_assert_int_eq(broker_tend(&link.thread), 0);
    OK(receive(&link, GIVE_MEMORY));
    OK(end_request(&link));
}
END_TEST

START_TEST(a_stall_is_told_as_such_though_its_thread_cannot_be_replaced)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *stuck = stuck_code(1000);
    LINK(link, 1);
    begin_request(&link, stuck);
    send_memory_need(&link, SOME_CODE);

    struct rlimit usual;
    OK(SYS(getrlimit(RLIMIT_NOFILE, &usual)));
    OK(SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, usual.rlim_max})));
    int r;
    while ((r = broker_tend(&link.thread)) >= 0)
        usleep(1000);
    OK(SYS(setrlimit(RLIMIT_NOFILE, &usual)));
    ck_assert_int_eq(r, -ETIMEDOUT);
    ck_assert_int_lt(end_request(&link), 0);
    release(stuck);
}
END_TEST

UNIT_TESTS(only_regular_files_outside_the_kernels_file_systems_are_opened,
           no_path_leaves_its_origin, a_users_rights_hold_for_one_open,
           only_the_symbolizer_that_was_asked_is_served_and_only_until_it_answers,
           code_that_has_become_data_is_not_copied, slow_copies_end_once_they_add_up_to_a_stall,
           calls_that_hang_block_only_those_with_the_same_cause,
           an_answer_that_comes_before_its_need_is_served_is_void,
           a_reply_that_is_left_unread_is_no_stalled_call,
           a_stall_is_told_as_such_though_its_thread_cannot_be_replaced)
