/* What the exec hook and the daemon tell each other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { EXEC_ARGUMENTS_MAX_BYTES = 2048 };

typedef struct ExecQuery {
    uint32_t argument_bytes; /* how many to copy at most */
} ExecQuery;

/* The arguments follow it, up to the end of the record. */
typedef struct ExecRecord {
    uint64_t time_ns; /* monotonic */
    int32_t pid;      /* in the daemon's namespace */
    uint32_t uid;     /* the effective one */
    char name[16];
    bool is_exit;
    bool is_set_id;
    bool has_our_root;
} ExecRecord;
