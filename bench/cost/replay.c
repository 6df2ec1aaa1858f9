/*
 * replay FOLDER CPUS HERTZ SECONDS PROCESSES STACKS DELAY: feeds the daemon's sampler, in real
 * time, the records of a busy machine. It leaves FOLDER/1.spool, and prints how many records did
 * not fit their rings and the CPU seconds that it took to make them up. Every 2 s it holds the
 * sampler's thread up for DELAY milliseconds, which may be 0.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "daemon/recording/sampler.h"
#include "generator.h"

enum { FIRST_PID = 5000000 }; /* above any real one */

typedef struct Replay {
    uint64_t cpus, seconds, processes, stacks, delay_ms;
    RecordingOptions options;
    Mailbox *mailbox;
    Sampler *sampler;
    Feed *samples, *sideband; /* by CPU */
    bool started, ended;
    unsigned long lost;
} Replay;

static void on_started(void *context)
{
    ((Replay *)context)->started = true;
}

static void on_window(void *context, UNUSED uint64_t sequence, int spool_fd, bool last)
{
    closep(&spool_fd);
    ((Replay *)context)->ended = last;
}

static void wait_for(Replay *replay, const bool *flag)
{
    while (!*flag && poll(&(struct pollfd){mailbox_fd(replay->mailbox), POLLIN, 0}, 1, -1) >= 0)
        mailbox_dispatch(replay->mailbox);
}

static int add_feed(Replay *replay, Feed *feed, RingLabel label)
{
    TRY(feed_init(feed, &replay->options, label, replay->cpus));
    sampler_add_ring(replay->sampler, feed->ring);
    return 0;
}

static int start(Replay *replay, const char *folder)
{
    int folder_fd = TRY(SYS(open(folder, O_DIRECTORY | O_CLOEXEC))); /* borrowed until the exit */
    TRY(mailbox_new(&replay->mailbox));
    TRY(sampler_new(&replay->sampler,
                    &(SamplerPlan){&replay->options, folder_fd, 1, replay->mailbox,
                                   .hooks = {on_started, on_window, replay}}));
    replay->samples = calloc(2 * replay->cpus, sizeof(Feed));
    if (!replay->samples)
        return -ENOMEM;
    replay->sideband = replay->samples + replay->cpus;
    for (int cpu = 0; cpu < (int)replay->cpus; cpu++) {
        TRY(add_feed(replay, &replay->samples[cpu], (RingLabel){0, cpu, 0}));
        TRY(add_feed(replay, &replay->sideband[cpu], (RingLabel){RING_SIDEBAND, cpu, 0}));
    }
    EventInfo event = {"cpu-clock", UNIT_NANOSECONDS, .frequency_hz = replay->options.frequency_hz};
    return sampler_start(replay->sampler, &event, 1);
}

static void hold_up(UNUSED int number, siginfo_t *info, UNUSED void *context)
{
    poll(NULL, 0, info->si_value.sival_int);
}

/* The pools' threads block all signals, so only the sampler's is left to take this one. */
static void catch_signal_in_sampler(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = hold_up, .sa_flags = SA_SIGINFO}, NULL);
}

/* The CPUs take turns, and so do the processes, each of which is born at its first sample. */
static void generate(Replay *replay)
{
    uint64_t rate_hz = replay->cpus * replay->options.frequency_hz, start_ns = monotonic_ns();
    for (uint64_t i = 0; i < rate_hz * replay->seconds; i++) {
        while (monotonic_ns() - start_ns < i * NS_PER_S / rate_hz)
            poll(NULL, 0, 1);
        if (replay->delay_ms > 0 && i % (2 * rate_hz) == rate_hz)
            sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = (int)replay->delay_ms});
        pid_t pid = FIRST_PID + (pid_t)(i % replay->processes);
        size_t cpu = i % replay->cpus;
        if (i < replay->processes)
            replay->lost += !feed_fork(&replay->sideband[cpu], pid);
        replay->lost +=
            !feed_sample(&replay->samples[cpu], &replay->options, pid, i % replay->stacks);
    }
}

int main(int argc, char **argv)
{
    static Replay replay; /* not in every copy of the stack */
    recording_options_init(&replay.options);
    replay.options.policy = &policy_always_on;
    uint64_t *numbers[] = {&replay.cpus,    &replay.options.frequency_hz,
                           &replay.seconds, &replay.processes,
                           &replay.stacks,  &replay.delay_ms};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        if (argc != 2 + ARRAY_LEN(numbers) ||
            (!(*numbers[i] = strtoull(argv[2 + i], NULL, 10)) && numbers[i] != &replay.delay_ms)) {
            fputs("usage: replay FOLDER CPUS HERTZ SECONDS PROCESSES STACKS DELAY\n", stderr);
            return 2;
        }
    }

    int status = start(&replay, argv[1]);
    if (status < 0) {
        fprintf(stderr, "replay: cannot start the sampler: %s\n", strerror(-status));
        return 1;
    }
    catch_signal_in_sampler();
    wait_for(&replay, &replay.started);
    uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    generate(&replay);
    uint64_t generating_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    sampler_stop(replay.sampler);
    wait_for(&replay, &replay.ended);

    printf("%lu %f\n", replay.lost, (double)generating_ns / NS_PER_S);
    sampler_free(replay.sampler);
    mailbox_free(replay.mailbox);
    free(replay.samples);
    return 0;
}
