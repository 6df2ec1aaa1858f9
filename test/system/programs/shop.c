/* A small service for diff to judge: `shop REQUESTS`. -DROUNDS=4 plants a regression. */
#include <stdint.h>
#include <stdlib.h>

#ifndef ROUNDS
#define ROUNDS 1
#endif

enum { STEPS = 20000 };

static volatile uint64_t state;

static inline __attribute__((always_inline)) uint64_t checksum(uint64_t sum)
{
    for (uint64_t i = 0; i < ROUNDS * STEPS; i++)
        sum = (sum ^ i) * 1099511628211U;
    return sum;
}

/*
 * Requests differ in length, in the same way in every run. If all were alike and the sampling
 * period happened to be a multiple of their length, the samples would keep hitting the same places.
 */
static uint64_t next_length(void)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % (4 * STEPS);
}

static __attribute__((noinline)) uint64_t parse_request(uint64_t value)
{
    for (uint64_t i = 0, length = next_length(); i < length; i++)
        value = (value ^ i) * 6364136223846793005U;
    return value;
}

static __attribute__((noinline)) uint64_t render_page(uint64_t value)
{
    for (uint64_t i = 0; i < 4 * STEPS; i++)
        value = (value ^ i) * 2862933555777941757U;
    return checksum(value);
}

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--)
        state = render_page(parse_request(state));
    return 0;
}
