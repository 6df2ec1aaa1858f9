#include "symbolizer/worker/needs.h"

#include <sys/socket.h>

#include "common/worker/message.h"
#include "support/unit.h"

START_TEST(the_rest_of_a_reply_that_was_not_received_is_not_taken_for_the_next)
{
    int ends[2];
    OK(SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)));
    AUTO_CLOSE int daemon_fd = ends[0];
    MessageSocket daemon = {.fd = daemon_fd}, symbolizer = {.fd = ends[1]};

    /* Like one that there is no memory for, it fails after its header. Its body looks like a reply.
     */
    const uint32_t too_large[] = {GIVE_MEMORY, MESSAGE_MAX_BYTES + 1};
    ck_assert_int_eq(write(daemon.fd, too_large, sizeof(too_large)), sizeof(too_large));
    CLEANUP(buffer_deinit) Buffer rest = {0};
    BUFFER_PUT_NUMBERS(&rest, 0, 42);
    OK(message_send(&daemon, GIVE_MEMORY, &rest, -1));

    uint8_t byte;
    ck_assert_int_eq(ask_for_memory(&symbolizer, 0x1000, &byte, 1), -EMSGSIZE);
    ck_assert_int_lt(ask_for_memory(&symbolizer, 0x2000, &byte, 1), 0);
    ck_assert_int_eq(symbolizer.fd, -EMSGSIZE);
}
END_TEST

UNIT_TESTS(the_rest_of_a_reply_that_was_not_received_is_not_taken_for_the_next)
