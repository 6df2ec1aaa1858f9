/* Lists of events, on a machine with one kind of core and on one with two. */
#include <assert.h>

#include "../daemon/events/fake-sysfs.h"
#include "daemon/events/parse.h"
#include "fuzz.h"

static struct {
    FakeSysfs sysfs;
    Pmus pmus;
} machines[2];

static void remove_machines(void)
{
    for (size_t i = 0; i < ARRAY_LEN(machines); i++)
        fake_sysfs_remove(&machines[i].sysfs);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    for (size_t i = 0; i < ARRAY_LEN(machines); i++) {
        machines[i].sysfs = fake_sysfs_make(i == 0 ? FAKE_AMD : FAKE_HYBRID);
        fake_sysfs_add_tracepoints(&machines[i].sysfs, "kernel/tracing");
        if (pmus_init(&machines[i].pmus, machines[i].sysfs.path, NULL) < 0)
            abort();
    }
    return atexit(remove_machines);
}

/* `stat` sends the items of a list back one by one. */
static void check_alone(const Pmus *pmus, const Event *listed)
{
    Event alone;
    Error error = {0};
    assert(listed->code_count >= 1 && strlen(listed->name) <= EVENT_NAME_MAX);
    if (event_parse(pmus, listed->typed, &alone, &error) < 0 ||
        alone.code_count != listed->code_count ||
        alone.codes[0].attr.config != listed->codes[0].attr.config)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup((const char *)data, size);
    const Pmus *pmus = &machines[size % ARRAY_LEN(machines)].pmus;
    AUTO_VEC EventList events = {0};
    Error error = {0};
    if (text && event_parse_list(pmus, text, &events, &error) < 0)
        assert(error.text[0] != '\0');
    VEC_FOREACH (event, &events)
        check_alone(pmus, event);
    return 0;
}
