#include "common/protocol/protocol.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "common/base/io.h"
#include "support/unit.h"

START_TEST(every_byte_crosses_as_itself_and_on_one_line)
{
    char word[256];
    for (int i = 0; i < 256; i++)
        word[i] = (char)(i + 1);
    CLEANUP(buffer_deinit) Buffer line = {0};
    words_append(&line, "first");
    words_append(&line, "key=%s", word);
    ck_assert_ptr_null(strpbrk(line.data, "\n\r\t\x7f"));

    CLEANUP(words_deinit) Words words = {0};
    OK(words_split(line.data, &words));
    ck_assert_uint_eq(words.count, 2);
    ck_assert_str_eq(words_value(&words, "key"), word);
    ck_assert_ptr_null(words_value(&words, "ke"));
}

START_TEST(broken_escapes_are_refused)
{
    char lines[][8] = {"a%", "a%4", "a%4g", "a%00b", "a\x01"};
    CLEANUP(words_deinit) Words words = {0};
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        ck_assert_int_eq(words_split(lines[i], &words), -EINVAL);
}

START_TEST(numbers_are_digits_that_fit)
{
    char line[] = "max=18446744073709551615 over=18446744073709551616 empty= minus=-1";
    CLEANUP(words_deinit) Words words = {0};
    uint64_t number = 0;
    OK(words_split(line, &words));
    OK(words_number(&words, "max", &number));
    ck_assert_uint_eq(number, UINT64_MAX);
    ck_assert_int_eq(words_number(&words, "over", &number), -EINVAL);
    ck_assert_int_eq(words_number(&words, "empty", &number), -EINVAL);
    ck_assert_int_eq(words_number(&words, "minus", &number), -EINVAL);
    ck_assert_int_eq(words_number(&words, "absent", &number), -ENOENT);
}

/* Asks a daemon that has sent `answer` and hung up. */
static int ask(const char *answer, int answer_fd, Reply *reply)
{
    int pair[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    AUTO_CLOSE int fd = pair[0];
    OK(io_send_with_fd(pair[1], answer, strlen(answer), answer_fd));
    close(pair[1]);
    return protocol_ask(fd, "status", reply);
}

START_TEST(a_reply_has_rows_values_and_a_file)
{
    AUTO_CLOSE int file = OK(open("/dev/null", O_RDONLY));
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    OK(ask("* a=1\n* a=x%20y b=2\nOK id=4\n", file, &reply));
    ck_assert_int_eq(reply.code, 0);
    ck_assert_uint_eq(reply.rows.count, 2);
    ck_assert_str_eq(words_text(&reply.rows.items[1], "a"), "x y");
    ck_assert_uint_eq(words_number_or_zero(&reply.values, "id"), 4);
    ck_assert_int_ge(reply.fd, 0);
}

START_TEST(a_refusal_gives_its_errno_and_its_sentence_as_it_is)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    OK(ask("ERR EBUSY 100% taken\n", -1, &reply));
    ck_assert_int_eq(reply.code, -EBUSY);
    ck_assert_str_eq(reply.sentence, "100% taken");
    OK(ask("ERR EFUTURE what\n", -1, &reply));
    ck_assert_int_eq(reply.code, -EIO);
}

START_TEST(what_is_no_whole_reply_is_a_failure)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    ck_assert_int_eq(ask("* a=1\n", -1, &reply), -ECONNRESET);
    ck_assert_int_eq(ask("OK id=1", -1, &reply), -ECONNRESET);
    ck_assert_int_eq(ask("OKAY\n", -1, &reply), -EPROTO);
    ck_assert_int_eq(protocol_connect("/nonexistent/control"), -ECONNREFUSED);
}

UNIT_TESTS(every_byte_crosses_as_itself_and_on_one_line, broken_escapes_are_refused,
           numbers_are_digits_that_fit, a_reply_has_rows_values_and_a_file,
           a_refusal_gives_its_errno_and_its_sentence_as_it_is, what_is_no_whole_reply_is_a_failure)
