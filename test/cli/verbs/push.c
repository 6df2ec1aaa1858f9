#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/verbs/push/state.h"
#include "cli/verbs/push/store.h"
#include "common/base/io.h"
#include "export/formats/service.h"
#include "support/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0f3c9a52-7d41-4e6b-9c08-52a1d3e4f567"

START_TEST(a_service_is_the_innermost_unit_without_its_instance)
{
    static const char *const cases[][2] = {
        {"/system.slice/nginx.service", "nginx"},
        {"/system.slice/system-postgresql.slice/postgresql@15-main.service", "postgresql"},
        {"/system.slice/shop.service/worker", "shop"},
        {"/user.slice/user-1000.slice/user@1000.service/app.slice/editor.service", "editor"},
        {"/user.slice/user-1000.slice/user@1000.service/app.slice/terminal.scope", ""},
        {"/system.slice/docker-4f2a.scope", ""},
        {"/system.slice/docker-" ID ".scope/system.slice/nginx.service", "nginx"},
        {"/system.slice/web.service/libpod-payload-" ID, "web"},
        {"/system.slice/docker.service/docker/" ID, ""},
        {"/system.slice/k3s.service/kubepods/pod" UID "/" ID, ""},
        {"/.service", ""},
        {"/a.services", ""},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(buffer_deinit) Buffer service = {0};
        ck_assert(service_append_of_cgroup(&service, cases[i][0]) == (cases[i][1][0] != '\0'));
        ck_assert_str_eq(buffer_text(&service), cases[i][1]);
    }
}

static PushResult classify(const ProfileStore *store, long status, const char *headers,
                           const char *body, Error *reason)
{
    CLEANUP(http_reply_deinit) HttpReply reply = {.status = status};
    buffer_append_text(&reply.headers, headers);
    buffer_append_text(&reply.body, body);
    return store->classify(&reply, reason);
}

START_TEST(pyroscopes_rate_limit_passes_and_its_series_limit_does_not)
{
    Error reason;
    ck_assert_int_eq(classify(&pyroscope_store, 429, "", "push rate limit exceeded", &reason),
                     RESULT_BUSY);
    ck_assert_int_eq(classify(&pyroscope_store, 429, "", "{\"message\":\"series limit\"}", &reason),
                     RESULT_REFUSED);
    ck_assert_str_eq(reason.text, "HTTP 429: series limit");
}

START_TEST(pyroscope_says_too_large_in_several_ways)
{
    static const struct {
        long status;
        const char *body;
    } replies[] = {
        {400, "2 errors: uncompressed profile payload size exceeds limit of 4.2 MB; ..."},
        {400, "uncompressed batched profile payload size exceeds limit of 268 MB"},
        {400, "the profile with labels '{}' exceeds the size limit (max_profile_size_byte)"},
        {400, "the profile with labels '{}' exceeds the samples count limit"},
        {429, "message size 2048 is larger than configured max 1024"},
    };
    Error reason;
    for (size_t i = 0; i < ARRAY_LEN(replies); i++)
        ck_assert_int_eq(
            classify(&pyroscope_store, replies[i].status, "", replies[i].body, &reason),
            RESULT_TOO_LARGE);
}

START_TEST(parca_has_accepted_only_what_it_gives_status_0)
{
    Error reason;
    ck_assert_int_eq(classify(&parca_store, 200, "GRPC-Status:0\r\n", "", &reason),
                     RESULT_ACCEPTED);
    ck_assert_int_eq(classify(&parca_store, 200, "", "", &reason), RESULT_MISCONFIGURED);
    ck_assert_int_eq(
        classify(&parca_store, 200, "grpc-status:\r\nx-grpc-status: 0\r\n", "", &reason),
        RESULT_MISCONFIGURED);
    ck_assert_int_eq(
        classify(&parca_store, 200, "grpc-status: 14\r\ngrpc-message: a%20b%\r\n", "", &reason),
        RESULT_BUSY);
    ck_assert_str_eq(reason.text, "gRPC status 14: a b%");
}

/* A state file in a folder of its own. */
typedef struct Scratch {
    char folder[32], path[48], lock[48];
} Scratch;

static Scratch scratch_make(const char *text)
{
    Scratch scratch = {.folder = "/tmp/perfsnap-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(scratch.folder));
    snprintf(scratch.path, sizeof(scratch.path), "%s/state", scratch.folder);
    snprintf(scratch.lock, sizeof(scratch.lock), "%s/state.lock", scratch.folder);
    AUTO_CLOSE int fd = OK(SYS(creat(scratch.path, 0600)));
    OK(io_write_all(fd, text, strlen(text)));
    return scratch;
}

static void scratch_remove(Scratch *scratch)
{
    unlink(scratch->path);
    unlink(scratch->lock);
    OK(SYS(rmdir(scratch->folder)));
}

START_TEST(the_state_holds_what_was_put_last_and_stays_small)
{
    enum { KEYS = 10, RUNS = 20, PUTS = 15, LINE_BYTES = 50 };
    CLEANUP(scratch_remove) Scratch scratch = scratch_make("perfsnap-push 1\n");
    Random random = random_seeded();
    PushRecord model[KEYS] = {0};

    for (int run = 0; run < RUNS; run++) {
        CLEANUP(push_state_deinit) PushState state = PUSH_STATE_INIT;
        OK(push_state_open(&state, scratch.path, NULL));
        for (uint64_t key = 0; key < KEYS; key++) {
            ck_assert_int_eq(push_state_get(&state, key).status, model[key].status);
            ck_assert_uint_eq(push_state_get(&state, key).done, model[key].done);
        }
        for (int put = 0; put < PUTS; put++) {
            PushRecord record = {.key = random_below(&random, KEYS)};
            record.status = random_below(&random, PUSH_DAMAGED + 1);
            record.done = random_below(&random, 1000);
            OK(push_state_put(&state, &record, NULL));
            model[record.key] = record;
        }
        OK(push_state_finish(&state, NULL));
    }
    struct stat status;
    OK(SYS(stat(scratch.path, &status)));
    ck_assert_int_le(status.st_size, 2 * (KEYS + 1) * LINE_BYTES);
}

START_TEST(the_state_forgets_old_entries_unless_their_snapshots_remain)
{
    CLEANUP(scratch_remove)
    Scratch scratch = scratch_make("perfsnap-push 1\nsent 1 9 0 0 0\nsent 2 9 0 0 0\n"
                                   "sent 3 9 0 0 0\nsent 4 9 0 0 0\nsent 5 9 0 0 0\n");
    for (int run = 0; run < 2; run++) {
        CLEANUP(push_state_deinit) PushState state = PUSH_STATE_INIT;
        OK(push_state_open(&state, scratch.path, NULL));
        ck_assert_uint_eq(state.records.count, run == 0 ? 5 : 1);
        ck_assert_int_eq(push_state_get(&state, 3).status, PUSH_SENT);
        OK(push_state_finish(&state, NULL));
    }
}

UNIT_TESTS(a_service_is_the_innermost_unit_without_its_instance,
           pyroscopes_rate_limit_passes_and_its_series_limit_does_not,
           pyroscope_says_too_large_in_several_ways, parca_has_accepted_only_what_it_gives_status_0,
           the_state_holds_what_was_put_last_and_stays_small,
           the_state_forgets_old_entries_unless_their_snapshots_remain)
