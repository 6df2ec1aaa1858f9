#include "daemon/jobs/detached.h"

#include <pthread.h>
#include <signal.h>

#include "common/base/macro.h"

#define STACK_BYTES (256 * KIB)

int detached_start(void *(*function)(void *), void *argument)
{
    CLEANUP(pthread_attr_destroy) pthread_attr_t attributes = {0};
    sigset_t all;
    sigfillset(&all);
    TRY(-pthread_attr_init(&attributes));
    TRY(-pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED));
    TRY(-pthread_attr_setstacksize(&attributes, STACK_BYTES));
    TRY(-pthread_attr_setsigmask_np(&attributes, &all));
    pthread_t thread;
    return -pthread_create(&thread, &attributes, function, argument);
}
