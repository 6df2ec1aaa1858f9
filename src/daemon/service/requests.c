#include "daemon/service/requests.h"

#include "common/base/units.h"
#include "common/protocol/protocol.h"
#include "daemon/service/service.h"
#include "daemon/service/status.h"

static int request_version(Request *request)
{
    words_append(&request->values, "protocol=%d", PROTOCOL_VERSION);
    return 0;
}

static int check_always_on(Request *request)
{
    if (request->service->always_on)
        return 0;
    return ERROR(&request->error, -EOPNOTSUPP, "a private daemon has no always-on recording");
}

static int request_snapshot(Request *request)
{
    TRY(check_always_on(request));
    return always_on_snapshot(request->service->always_on, request);
}

static int request_spool(Request *request)
{
    TRY(check_always_on(request));
    Service *service = request->service;
    return spool_requests_add(&service->spool_requests, service->always_on, request);
}

static int request_pause(Request *request)
{
    TRY(check_always_on(request));
    TRY(request_check_keys(request, (const char *const[]){"for", NULL}));
    const char *span = words_value(&request->arguments, "for");
    uint64_t span_ns = 0;
    if (span && (units_parse_span(span, &span_ns, NULL) < 0 || span_ns == 0))
        return ERROR(&request->error, -EINVAL, "for=%s is not a span of time; try for=10min", span);
    TRY(always_on_pause(request->service->always_on, span_ns, &request->error));
    return always_on_await_start(request->service->always_on, request);
}

static int request_resume(Request *request)
{
    TRY(check_always_on(request));
    TRY(always_on_resume(request->service->always_on, &request->error));
    return always_on_await_start(request->service->always_on, request);
}

static int request_reload(Request *request)
{
    TRY(check_always_on(request));
    return service_reload(request->service, request);
}

static int request_forget(Request *request)
{
    TRY(check_always_on(request));
    Service *service = request->service;
    return always_on_forget(service->always_on, service->settings.interval_ns, request);
}

const RequestType request_table[] = {
    {"help", "", 0, 0, LEVEL_ANYONE, request_help, "this list"},
    {"version", "", 0, 0, LEVEL_ANYONE, request_version, "the protocol's version"},
    {"status", "", 0, 0, LEVEL_ANYONE, request_status, "what is sampled, and the daemon's health"},
    {"counters", "", 0, 0, LEVEL_ANYONE, request_counters, "every counter"},
    {"events", "[PATTERN]", 0, 1, LEVEL_ANYONE, request_events, "the events of this machine"},

    {"snapshot", "", 0, 0, LEVEL_USE, request_snapshot, "ends the window, and writes it"},
    {"spool", "[after=SEQUENCE]", 0, 1, LEVEL_USE, request_spool,
     "sends a window that is not a snapshot yet"},
    {"record", "[KEY=VALUE]...", 0, ARGUMENTS_ANY, LEVEL_USE, request_record,
     "starts a recording of the client's own"},
    {"progress", "ID", 1, 1, LEVEL_USE, request_progress, "its samples so far"},
    {"take", "ID [gzip=yes]", 1, 2, LEVEL_USE, request_take, "sends its XML so far, and goes on"},
    {"finish", "ID [gzip=yes]", 1, 2, LEVEL_USE, request_finish_recording,
     "sends the rest of its XML, and ends it"},
    {"resolve", "EVENTS...", 1, ARGUMENTS_ANY, LEVEL_USE, request_resolve,
     "splits lists of events, and tells how each is counted"},
    {"allocate", "event=NAME cpu=CPU|pid=PID [pmc=PMC] [on_exec=yes]", 1, ARGUMENTS_ANY, LEVEL_USE,
     request_allocate, "takes a counter"},
    {"start", "ID", 1, 1, LEVEL_USE, request_start, "starts it"},
    {"stop", "ID", 1, 1, LEVEL_USE, request_stop, "stops it"},
    {"read", "ID", 1, 1, LEVEL_USE, request_read, "its value and times"},
    {"release", "ID", 1, 1, LEVEL_USE, request_release_allocation, "gives it back"},

    {"enable", "CPU PMC", 2, 2, LEVEL_MANAGE, request_enable, "lets a counter be given out"},
    {"disable", "CPU PMC", 2, 2, LEVEL_MANAGE, request_disable, "gives a counter to nobody"},
    {"pause", "[for=SPAN]", 0, 1, LEVEL_MANAGE, request_pause, "pauses the always-on recording"},
    {"resume", "", 0, 0, LEVEL_MANAGE, request_resume, "ends the pause"},
    {"reload", "", 0, 0, LEVEL_MANAGE, request_reload, "reads the settings again"},
    {"forget", "since_ns=TIME until_ns=TIME", 2, 2, LEVEL_MANAGE, request_forget,
     "erases a span from the snapshots and the history"},
    {0},
};
