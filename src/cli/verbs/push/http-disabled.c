/* Takes the place of http.c in a build without libcurl. */
#include "cli/verbs/push/http.h"

int http_new(UNUSED const HttpOptions *options, UNUSED Http **out, Error *error)
{
    return ERROR(error, -EOPNOTSUPP,
                 "push needs libcurl, and perfsnap was built without it; install libcurl's "
                 "development package, and build again with -Dcurl=enabled");
}

void http_free(UNUSED Http *http)
{
}

const char *http_address(UNUSED const Http *http)
{
    return "";
}

int http_post(UNUSED Http *http, UNUSED const Buffer *body, UNUSED HttpReply *reply,
              UNUSED Error *error)
{
    return -EOPNOTSUPP;
}

void http_reply_deinit(UNUSED HttpReply *reply)
{
}
