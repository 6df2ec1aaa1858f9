#include <sys/socket.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/protocol/protocol.h"
#include "rig.h"
#include "support/unit.h"

#define RIG(name)                                                                                  \
    CLEANUP(rig_deinit) Service name;                                                              \
    rig_init(&name)

static void say(int fd, const char *text)
{
    OK(io_write_all(fd, text, strlen(text)));
}

static void expect(Service *rig, int fd, const char *wanted, bool still_open)
{
    CLEANUP(buffer_deinit) Buffer heard = {0};
    bool open = rig_receive(rig, fd, &heard);
    ck_assert_str_eq(buffer_text(&heard), wanted);
    ck_assert(open == still_open);
}

static void exchange(Service *rig, int fd, const char *request, const char *wanted)
{
    say(fd, request);
    expect(rig, fd, wanted, true);
}

START_TEST(requests_are_answered_in_order_however_they_are_cut)
{
    RIG(rig);
    AUTO_CLOSE int fd = rig_connect(&rig);
    exchange(&rig, fd, "ec", "");
    exchange(&rig, fd, "ho a%20b\t c\r\n  NUMBER n=3\nec", "* a%20b\n* c\nOK\nOK n=3\n");
    exchange(&rig, fd, "ho\n", "OK\n");
}

START_TEST(a_wrong_request_is_refused_and_the_connection_goes_on)
{
    RIG(rig);
    AUTO_CLOSE int fd = rig_connect(&rig);
    exchange(&rig, fd, "\n", "ERR EINVAL the line is empty; try help\n");
    exchange(&rig, fd, "x%0AOK\n", "ERR EINVAL there is no request x\\x0aOK; try help\n");
    exchange(&rig, fd, "number\n", "ERR EINVAL usage: number n=N\n");
    exchange(&rig, fd, "number n=10\n", "ERR EINVAL n=: 10 is not between 1 and 9\n");
    exchange(&rig, fd, "number m=1\n", "ERR EINVAL m=1 is not understood; this request takes n=\n");

    OK(io_write_all(fd, "echo a\0b\n", 9));
    expect(&rig, fd,
           "ERR EINVAL a request is text: write %XX for a percent sign or a control byte but 00\n",
           true);
    exchange(&rig, fd, "number n=1\n", "OK n=1\n");
}

START_TEST(a_client_that_closed_its_sending_side_gets_its_replies)
{
    RIG(rig);
    AUTO_CLOSE int fd = rig_connect(&rig);
    say(fd, "later\necho a\necho unended");
    OK(shutdown(fd, SHUT_WR));
    expect(&rig, fd, "", true);
    request_finish(rig.deferred, 0);
    expect(&rig, fd, "OK\n* a\nOK\n* unended\nOK\n", false);
}

START_TEST(a_client_that_is_gone_has_its_whole_requests_done_and_not_its_half_one)
{
    RIG(rig);
    int fd = rig_connect(&rig);
    say(fd, "echo 1\necho 2\necho 3");
    close(fd);
    rig_settle(&rig);
    ck_assert_int_eq(rig.echoes, 2);
    ck_assert_uint_eq(server_connection_count(rig.server), 0);
}

START_TEST(a_line_may_be_just_as_long_as_the_limit)
{
    RIG(rig);
    AUTO_CLOSE int fd = rig_connect(&rig);
    CLEANUP(buffer_deinit) Buffer line = {0};
    buffer_printf(&line, "%-*s", PROTOCOL_REQUEST_MAX_BYTES - 1, "echo");
    exchange(&rig, fd, line.data, "");
    exchange(&rig, fd, "\n", "OK\n");
    exchange(&rig, fd, line.data, "");
    say(fd, " ");
    expect(&rig, fd, "ERR E2BIG a request holds at most 8192 bytes\n", false);
}

START_TEST(a_deferred_request_outlives_its_client_and_handles_do_not)
{
    RIG(rig);
    int fd = rig_connect(&rig);
    exchange(&rig, fd, "hold\nlater\n", "OK id=1\n");
    close(fd);
    rig_settle(&rig);
    ck_assert_int_eq(rig.held, 0);
    ck_assert_ptr_null(rig.deferred->connection);
    request_finish(rig.deferred, 0);
}

START_TEST(handles_are_their_connections_own_and_count_for_their_user)
{
    RIG(rig);
    AUTO_CLOSE int first = rig_connect(&rig);
    AUTO_CLOSE int second = rig_connect(&rig);
    exchange(&rig, first, "hold\nhold\n", "OK id=1\nOK id=2\n");
    exchange(&rig, second, "hold\nhold\n",
             "OK id=3\nERR EDQUOT a user may have at most 3 tokens at once; end one first\n");
    exchange(&rig, second, "drop 1\n",
             "ERR EINVAL this connection has no token 1; each ends with the connection that made "
             "it\n");
    exchange(&rig, first, "drop 1\n", "OK\n");
    exchange(&rig, second, "hold\n", "OK id=4\n");
    ck_assert_int_eq(rig.held, RIG_HANDLES_PER_USER);
}

START_TEST(a_reply_larger_than_the_socket_holds_up_only_its_own_connection)
{
    RIG(rig);
    AUTO_CLOSE int slow = rig_connect(&rig);
    AUTO_CLOSE int quick = rig_connect(&rig);
    say(slow, "flood\necho\n");
    exchange(&rig, quick, "number n=1\n", "OK n=1\n");
    ck_assert_int_eq(rig.echoes, 0);

    CLEANUP(buffer_deinit) Buffer heard = {0};
    ck_assert(rig_receive(&rig, slow, &heard));
    ck_assert_uint_eq(heard.size,
                      RIG_FLOOD_ROWS * strlen("* twenty-letters-a-row\n") + strlen("OK\nOK\n"));
}

START_TEST(unread_replies_are_bounded)
{
    RIG(rig);
    int fds[12];
    for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
        fds[i] = rig_connect(&rig);
        say(fds[i], "flood\n");
        rig_settle(&rig);
    }
    ck_assert_uint_le(server_connection_count(rig.server), 4);

    CLEANUP(buffer_deinit) Buffer heard = {0};
    ck_assert(rig_receive(&rig, fds[ARRAY_LEN(fds) - 1], &heard));
    ck_assert(text_ends_with(heard.data, "\nOK\n"));
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close(fds[i]);
}

START_TEST(at_the_limit_the_idlest_connection_that_holds_nothing_makes_room)
{
    RIG(rig);
    AUTO_CLOSE int holder = rig_connect(&rig);
    exchange(&rig, holder, "hold\n", "OK id=1\n");
    AUTO_VEC VEC(int) fds = {0};
    do
        ck_assert_int_eq(VEC_PUSH(&fds, rig_connect(&rig)), 0);
    while (server_connection_count(rig.server) == fds.count + 1);

    expect(&rig, fds.items[0], "ERR EDQUOT too many connections are open; close some\n", false);
    exchange(&rig, fds.items[1], "echo\n", "OK\n");
    exchange(&rig, holder, "drop 1\n", "OK\n");
    VEC_FOREACH (fd, &fds)
        close(*fd);
}

UNIT_TESTS(requests_are_answered_in_order_however_they_are_cut,
           a_wrong_request_is_refused_and_the_connection_goes_on,
           a_client_that_closed_its_sending_side_gets_its_replies,
           a_client_that_is_gone_has_its_whole_requests_done_and_not_its_half_one,
           a_line_may_be_just_as_long_as_the_limit,
           a_deferred_request_outlives_its_client_and_handles_do_not,
           handles_are_their_connections_own_and_count_for_their_user,
           a_reply_larger_than_the_socket_holds_up_only_its_own_connection,
           unread_replies_are_bounded,
           at_the_limit_the_idlest_connection_that_holds_nothing_makes_room)
