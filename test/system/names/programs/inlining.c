/* Nested inlined calls in loops and on cold paths, so that their code lies in several ranges. */
#include <stdlib.h>

#define INLINE __attribute__((always_inline)) static inline

typedef struct Pair {
    int first, second;
} Pair;

static volatile Pair sink;

INLINE int inner(int value)
{
    if (__builtin_expect(value == sink.second, 0))
        abort();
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
int other_outer(int count);

int outer(int count)
{
    return middle(count) + middle(sink.first);
}

int other_outer(int count)
{
    return count > 9 ? middle(count / 2) : inner(count);
}
