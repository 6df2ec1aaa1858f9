/* What a thread that is off a CPU waits for. */
#pragma once

#include "common/base/macro.h"

/* The history stores these numbers: add to the end. */
typedef enum WaitKind {
    WAIT_NONE, /* it is on a CPU */
    WAIT_CPU,  /* its turn, also when its cgroup's quota is used up */
    WAIT_LOCK,
    WAIT_DISK,
    WAIT_NETWORK,
    WAIT_PIPE,
    WAIT_CHILD,
    WAIT_SLEEP,
    WAIT_IDLE, /* work */
    WAIT_OTHER,
    WAIT_KINDS,
} WaitKind;

/* As options and files spell it. WAIT_NONE is the empty text. */
const char *wait_kind_name(WaitKind kind);

/* Takes any letter case. Returns a kind other than WAIT_NONE, or -EINVAL. */
int wait_kind_parse(const char *name);
