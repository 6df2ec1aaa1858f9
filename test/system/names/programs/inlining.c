/*
 * Nested inlined calls in loops and on cold paths, so that their code lies in several ranges. It
 * needs no C library, so it can be built for 32 bits anywhere.
 */
__attribute__((noreturn, cold)) void fail(void);
int elsewhere(int value);

#define INLINE __attribute__((always_inline)) static inline

typedef struct Pair {
    int first, second;
} Pair;

static volatile Pair sink;

INLINE int inner(int value)
{
    if (__builtin_expect(value == sink.second, 0))
        fail();
    return value * sink.first + 3;
}

INLINE int middle(int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += inner(i) ^ inner(sum);
    return sum;
}

int outer(int count);

__attribute__((noinline)) static int local(int count)
{
    return count > 9 ? middle(count / 2) : inner(count);
}

int outer(int count)
{
    return middle(count) + middle(elsewhere(sink.first)) + local(count);
}
