#include "daemon/recording/losses.h"

#include "common/base/clock.h"

/* Once the latest samples span this long, they count half, so that the older ones fade. */
#define LATEST_NS NS_PER_S

/*
 * Throttling ends at the next tick, and no kernel ticks more slowly than this. A task's event is
 * released only when the task runs again, but it misses nothing while the task sleeps.
 */
#define TICK_MAX_NS (10 * NS_PER_MS)

void losses_note_sample(Ring *ring, const Sample *sample)
{
    LatestSamples *latest = &ring->latest;
    if (latest->running_ns > LATEST_NS && latest->samples % 2 == 0) {
        latest->samples /= 2;
        latest->weight /= 2;
        latest->idle_weight /= 2;
        latest->running_ns /= 2;
    }
    latest->samples++;
    latest->weight += sample->period;
    latest->idle_weight += sample->pid == 0 ? sample->period : 0;

    /* The sample that sets off throttling is written after the record that says so. */
    if (latest->last_ns > 0 && sample->time_ns > latest->last_ns)
        latest->running_ns += sample->time_ns - latest->last_ns;
    latest->last_ns = MAX(latest->last_ns, sample->time_ns);
}

/* Divides a loss between the idle task and the others, as the latest samples were. */
static void add_loss(const Ring *ring, Window *window, uint64_t time_ns, Loss loss)
{
    loss.key = (LossKey){(uint32_t)ring->label.event, .second = window_second(window, time_ns)};
    Loss idle = {loss.key,
                 .weight = share_of(loss.weight, ring->latest.idle_weight, ring->latest.weight)};
    idle.key.idle = true;
    loss.weight -= idle.weight;
    window_add_loss(window, &loss);
    window_add_loss(window, &idle);
}

/* The latest samples may be from before a change of rate, so a fixed period goes first. */
static uint64_t weight_of_lost(const Ring *ring, uint64_t samples, uint64_t time_ns)
{
    uint64_t period = ring_period_at(ring, time_ns);
    return period > 0 ? samples * period
                      : share_of(ring->latest.weight, samples, ring->latest.samples);
}

void losses_count_lost(Ring *ring, Window *window, uint64_t samples, uint64_t until_ns)
{
    if (samples == 0)
        return;
    LatestSamples *latest = &ring->latest;
    window->rings.items[ring->position].lost += samples;

    uint64_t from_ns = MAX(latest->last_ns, window->start_ns);
    until_ns = MAX(until_ns, from_ns + 1);
    while (samples > 0) {
        uint64_t step_ns = NS_PER_S - (from_ns + window->epoch_ns) % NS_PER_S;
        uint64_t left_ns = until_ns - from_ns;
        Loss loss = {.samples = step_ns < left_ns ? share_of(samples, step_ns, left_ns) : samples};
        loss.weight = weight_of_lost(ring, loss.samples, from_ns);
        add_loss(ring, window, from_ns, loss);
        samples -= loss.samples;
        from_ns += step_ns;
    }
    latest->last_ns = until_ns;
    latest->throttled_since_ns = 0; /* the record of its end may be among the lost */
}

void losses_start_throttling(Ring *ring, Window *window, uint64_t time_ns)
{
    window->rings.items[ring->position].throttled++;
    ring->latest.throttled_since_ns = time_ns;
}

void losses_end_throttling(Ring *ring, Window *window, uint64_t time_ns)
{
    LatestSamples *latest = &ring->latest;
    uint64_t since_ns = TAKE(latest->throttled_since_ns);
    if (since_ns == 0 || time_ns <= since_ns)
        return;
    Loss loss = {.throttled_ns = MIN(time_ns - since_ns, TICK_MAX_NS)};
    loss.weight = ring->counts_time
                      ? loss.throttled_ns
                      : share_of(latest->weight, loss.throttled_ns, latest->running_ns);
    add_loss(ring, window, since_ns, loss);
    latest->last_ns = time_ns;
}
