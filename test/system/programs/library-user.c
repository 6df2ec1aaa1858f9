/* library-user SCENARIO: uses libperfsnap against a daemon with no recording, and asserts. */
#include <errno.h>
#include <perfsnap/pmc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SUCCEEDS(call) expect((call) >= 0, #call)
#define FAILS(call, code) expect((call) == -1 && errno == (code), #call " gives " #code)

enum { THREADS = 8, ROUNDS = 50 };

static void expect(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        _exit(1);
    }
}

static int state_of_0_5(const struct pmc_info *info, void *context)
{
    (void)context;
    return info->cpu == 0 && info->pmc == 5 ? 100 + (int)info->state : 0;
}

static void expect_state(pmc_session *session, enum pmc_state state)
{
    expect(pmc_list(session, state_of_0_5, NULL) == 100 + (int)state, "the state of counter 5");
}

static void administer(pmc_session *session)
{
    FAILS(pmc_disable(-1, 0), EINVAL);
    FAILS(pmc_enable(0, -1), EINVAL);
    FAILS(pmc_enable(0, 64), EINVAL);
    SUCCEEDS(pmc_disable(0, 5));
    expect_state(session, PMC_STATE_DISABLED);

    int pmc = 5;
    char reason[200];
    FAILS(pmc_allocate_cpu(session, "cs", 0, &pmc), EBUSY);
    expect(strstr(pmc_error(session, reason, sizeof(reason)), "is disabled") != NULL, reason);
    FAILS(pmc_allocate_cpu(session, "cs\nenable 0 5", 0, NULL), EINVAL);
    expect_state(session, PMC_STATE_DISABLED);
    SUCCEEDS(pmc_enable(0, 5));

    int id = pmc_allocate_process(session, "cs", getpid(), &pmc);
    expect_state(session, PMC_STATE_STOPPED);
    FAILS(pmc_disable(0, 5), EBUSY);
    SUCCEEDS(pmc_start(session, id));
    expect_state(session, PMC_STATE_RUNNING);
    SUCCEEDS(pmc_release(session, id));
    FAILS(pmc_stop(session, id), EINVAL);
    expect_state(session, PMC_STATE_FREE);

    int status = 1;
    if (fork() == 0) {
        FAILS(pmc_start(session, id), EBADF);
        pmc_close(session);
        _exit(0);
    }
    expect(wait(&status) > 0 && status == 0, "the child");
    expect_state(session, PMC_STATE_FREE);
}

/* A reply that went to another thread would fail one of these. */
static void *count_in_turns(void *session)
{
    for (int i = 0; i < ROUNDS; i++) {
        struct pmc_reading reading;
        int id = pmc_allocate_cpu(session, "cpu-clock", 0, NULL);
        SUCCEEDS(pmc_start(session, id));
        SUCCEEDS(pmc_read(session, id, &reading));
        expect(reading.value > 0 && reading.running_ns > 0, "a count");
        SUCCEEDS(pmc_release(session, id));
        SUCCEEDS(pmc_disable(0, 15));
    }
    return NULL;
}

static void share(pmc_session *session)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        expect(pthread_create(&threads[i], NULL, count_in_turns, session) == 0, "a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The test stops the daemon, and then ends our input. */
static void outlive(pmc_session *session)
{
    int id = pmc_allocate_cpu(session, "cs", 0, NULL);
    puts("ready");
    fflush(stdout);
    getchar();
    FAILS(pmc_start(session, id), ECONNRESET);
    FAILS(pmc_stop(session, id), ECONNRESET);
    FAILS(pmc_enable(0, 0), ECONNREFUSED);
}

static void be_refused(pmc_session *session)
{
    FAILS(pmc_disable(-1, -1), EPERM);
    FAILS(pmc_enable(0, 0), EPERM);
    FAILS(pmc_allocate_process(session, "cs", 0, NULL), EPERM);
    expect_state(session, PMC_STATE_FREE);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(pmc_session *session);
    } scenarios[] = {{"administer", administer},
                     {"share", share},
                     {"outlive", outlive},
                     {"be-refused", be_refused}};

    for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        pmc_session *session;
        SUCCEEDS(pmc_open(&session));
        scenarios[i].run(session);
        pmc_close(session);
        return 0;
    }
    return 2;
}
