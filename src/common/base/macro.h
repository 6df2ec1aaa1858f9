/* Small language helpers that every folder uses. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, Type, member)                                                        \
    ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

#define PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define UNUSED __attribute__((unused))

enum { EXIT_USAGE = 2 }; /* beside EXIT_SUCCESS and EXIT_FAILURE */

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* These evaluate their arguments twice. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)

/* Yields `expression`, or returns it from the calling function if it is a negative errno. */
#define TRY(expression) TRY_AS(PASTE(try_, __COUNTER__), expression)
#define TRY_AS(name, expression)                                                                   \
    ({                                                                                             \
        __auto_type name = (expression);                                                           \
        if (name < 0)                                                                              \
            return (int)name;                                                                      \
        name;                                                                                      \
    })

/* Yields the pointer that an allocation gave, or returns -ENOMEM from the calling function. */
#define TRY_ALLOC(allocation)                                                                      \
    ({                                                                                             \
        __auto_type allocated_ = (allocation);                                                     \
        if (!allocated_)                                                                           \
            return -ENOMEM;                                                                        \
        allocated_;                                                                                \
    })

/* Turns libc's "-1 and errno" into a negative errno: `int fd = TRY(SYS(open(...)))`. */
#define SYS(call) SYS_AS(PASTE(sys_, __COUNTER__), call)
#define SYS_AS(name, call)                                                                         \
    ({                                                                                             \
        __auto_type name = (call);                                                                 \
        name < 0 ? negative_errno() : name;                                                        \
    })

static inline int negative_errno(void)
{
    int code = -errno;
    return code < 0 ? code : -EIO;
}

/* Runs `function(&variable)` when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines `destructor` + `p`, for `CLEANUP(thing_freep) Thing *thing = NULL`. */
#define DEFINE_CLEANUP(Type, destructor)                                                           \
    static inline void destructor##p(Type **pointer)                                               \
    {                                                                                              \
        if (*pointer)                                                                              \
            destructor(*pointer);                                                                  \
    }

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes `*fd` if it is open, marks it as closed, and keeps errno. */
static inline void closep(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

#define AUTO_FREE CLEANUP(freep)
#define AUTO_CLOSE CLEANUP(closep)

/* Moves a value out of a variable, so that the variable's cleanup does nothing. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = (__typeof__(variable)){0};                                                    \
        taken_;                                                                                    \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
