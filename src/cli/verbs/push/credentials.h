/*
 * The files that hold the secrets of `push`. People give a secret in the place of its file, as in
 * `--token SECRET`, so a message repeats a name only if there is such a file.
 */
#pragma once

#include "cli/verbs/push/http.h"

/*
 * Reads `path` or, if that is NULL, systemd's credential `token`. Without either, `out` stays
 * empty.
 */
int credentials_read_token(const char *path, Buffer *out, Error *error);

/* Fails if the client's certificate or key is no file, before libcurl can quote its name. */
int credentials_check_certificate(const HttpOptions *options, Error *error);
