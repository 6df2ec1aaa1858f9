/* Exports the function by which CPython is known, and nothing else of it. */
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
void _PyEval_EvalFrameDefault(void);

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

int main(void)
{
    for (;;) {
        _PyEval_EvalFrameDefault();
        usleep(10000);
    }
}
