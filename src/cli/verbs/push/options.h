/* The arguments of `push`, and the files that they name. */
#pragma once

#include "cli/verbs/push/backlog.h"

typedef struct PushOptions {
    Selection selection;
    const Store *store;
    HttpOptions http;
    TextList headers;
    Buffer token;
    const char *token_file;
    const char *state_dir;
    BacklogOptions backlog;
    uint64_t retries, max_stacks, max_bytes;
    bool json;
} PushOptions;

/* Fills options that are all zeros, which must then not be moved. Returns an exit status. */
int push_options_parse(PushOptions *options, int argc, char **argv);

/* Reads the token, from the file named or else from systemd's credential `token`, if any. */
int push_options_read_token(PushOptions *options, Error *error);

/* The ledger's path, whose folder is made. Each address, tenant and filter has its own. */
int push_options_ledger_path(const PushOptions *options, const char *address, Buffer *out,
                             Error *error);

void push_options_deinit(PushOptions *options);
