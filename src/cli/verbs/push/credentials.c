#include "cli/verbs/push/credentials.h"

#include <ctype.h>
#include <fcntl.h>

#include "common/base/io.h"

#define TOKEN_MAX_BYTES (16 * KIB) /* more than servers take in a header */

static int check_file(const char *option, const char *path, const char *content, Error *error)
{
    if (!path || access(path, F_OK) == 0)
        return 0;
    return ERROR(error, negative_errno(),
                 "cannot find the file of %s: %m; put the %s in a file, and give that file's name",
                 option, content);
}

/* Editors add a byte-order mark and line ends, and people copy the header's first word too. */
static void trim_token(Buffer *token)
{
    if (text_after(buffer_text(token), "\xef\xbb\xbf"))
        buffer_consume(token, 3);
    while (token->size > 0 && isspace((uint8_t)token->data[token->size - 1]))
        buffer_truncate(token, token->size - 1);
    buffer_consume(token, strspn(buffer_text(token), " \t\r\n"));
    if (text_after(buffer_text(token), "Bearer "))
        buffer_consume(token, strlen("Bearer "));
}

static int read_token_file(const char *path, Buffer *out, Error *error)
{
    int r = io_read_file(AT_FDCWD, path, TOKEN_MAX_BYTES, out);
    if (r < 0)
        return ERROR(error, r, "cannot read the token from %s: %m", path);
    trim_token(out);
    if (out->size == 0 || text_clean_length(out->data, out->size) < out->size)
        return ERROR(error, -EBADMSG, "%s must hold the token alone, on one line", path);
    return 0;
}

int credentials_read_token(const char *path, Buffer *out, Error *error)
{
    TRY(check_file("--token-file", path, "token or password", error));
    if (path)
        return read_token_file(path, out, error);

    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    if (!folder)
        return 0;
    CLEANUP(buffer_deinit) Buffer credential = {0};
    buffer_printf(&credential, "%s/token", folder);
    TRY(buffer_status(&credential));
    return access(credential.data, F_OK) == 0 ? read_token_file(credential.data, out, error) : 0;
}

int credentials_check_certificate(const HttpOptions *options, Error *error)
{
    TRY(check_file("--cert", options->cert_file, "certificate", error));
    return check_file("--key", options->key_file, "private key", error);
}
