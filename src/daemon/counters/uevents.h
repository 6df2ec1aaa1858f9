/* The kernel's announcements of devices. They are only hints to look at sysfs again. */
#pragma once

#include "common/base/macro.h"

typedef struct UeventNews {
    bool cpus;
    bool modules;
} UeventNews;

/* Returns a socket that does not block. */
int uevents_open(void);

/* Reads what waits, or as much as is fair to other work. */
UeventNews uevents_read(int fd);
