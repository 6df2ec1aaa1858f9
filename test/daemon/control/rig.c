#include "rig.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "common/base/io.h"

static void free_handle(void *object)
{
    (*(Service **)object)->held--;
    free(object);
}

static const HandleKind token_kind = {"token", RIG_HANDLES_PER_USER, free_handle};

static int echo(Request *request)
{
    request->service->echoes++;
    VEC_FOREACH (word, &request->arguments)
        words_append(request_add_row(request), "%s", *word);
    return 0;
}

static int number(Request *request)
{
    uint64_t n = 0;
    TRY(request_check_keys(request, (const char *const[]){"n", NULL}));
    TRY(request_number(request, "n", 1, 9, &n));
    words_append(&request->values, "n=%" PRIu64, n);
    return 0;
}

static int flood(Request *request)
{
    for (int i = 0; i < RIG_FLOOD_ROWS; i++)
        buffer_append_text(request_add_row(request), " twenty-letters-a-row");
    return 0;
}

static int later(Request *request)
{
    request->service->deferred = request;
    return REQUEST_DEFERRED;
}

static int hold(Request *request)
{
    Service **token = malloc(sizeof(*token));
    if (!token)
        return -ENOMEM;
    *token = request->service;
    request->service->held++;
    words_append(&request->values, "id=%d", TRY(request_hold(request, &token_kind, token)));
    return 0;
}

static int drop(Request *request)
{
    void *token;
    TRY(request_find_held(request, &token_kind, &token));
    request_release(request, token);
    return 0;
}

static const RequestType types[] = {
    {"help", "", 0, 0, LEVEL_ANYONE, request_help, "lists"},
    {"echo", "[WORD]...", 0, ARGUMENTS_ANY, LEVEL_ANYONE, echo, "repeats"},
    {"number", "n=N", 1, 1, LEVEL_ANYONE, number, "reads"},
    {"flood", "", 0, 0, LEVEL_ANYONE, flood, "floods"},
    {"later", "", 0, 0, LEVEL_USE, later, "waits"},
    {"hold", "", 0, 0, LEVEL_USE, hold, "holds"},
    {"drop", "ID", 1, 1, LEVEL_USE, drop, "drops"},
    {0},
};

static void insist(int result)
{
    if (result < 0)
        abort();
}

void rig_init(Service *rig)
{
    *rig = (Service){0};
    insist(sd_event_new(&rig->loop));
    insist(
        server_new(&rig->server, &(ServerPlan){.loop = rig->loop, .types = types, .service = rig}));
}

void rig_deinit(Service *rig)
{
    server_free(rig->server);
    sd_event_unref(rig->loop);
}

int rig_connect(Service *rig)
{
    int pair[2];
    insist(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair));
    insist(server_adopt(rig->server, pair[1]));
    return pair[0];
}

void rig_settle(Service *rig)
{
    while (sd_event_run(rig->loop, 0) > 0)
        continue;
}

bool rig_receive(Service *rig, int fd, Buffer *out)
{
    for (;;) {
        size_t size = out->size;
        rig_settle(rig);
        if (io_read_to_end(fd, SIZE_MAX, out) != -EAGAIN)
            return false;
        if (out->size == size)
            return true;
    }
}
