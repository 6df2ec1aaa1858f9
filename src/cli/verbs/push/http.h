/*
 * POST requests to one address, over one connection. libcurl is loaded when the first client is
 * made: with the thirty libraries behind it, linking it would slow the start of every other verb.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

#define REPLY_MAX_BYTES (16 * KIB) /* of the headers, and of the body; the rest is dropped */

typedef struct HttpOptions {
    const char *url;
    const char *path; /* appended to the URL's own, unless that ends with it */
    const TextList *headers;
    TextList *secrets; /* http_new() adds the token, and those in the URL */
    const char *token; /* a bearer token or, with `user`, a password; all from here may be NULL */
    const char *user;
    const char *ca_file, *cert_file, *key_file;
    uint64_t timeout_ns; /* for a whole request */
} HttpOptions;

typedef struct HttpReply {
    long status;
    Buffer headers, body;
    uint64_t retry_after_ns; /* 0 unless the server asked for a pause */
} HttpReply;

typedef struct Http Http;

/* -EINVAL means that the URL is wrong. */
int http_new(const HttpOptions *options, Http **out, Error *error);
void http_free(Http *http);
DEFINE_CLEANUP(Http, http_free)

/* The whole URL, less any user, password and query. */
const char *http_address(const Http *http);

/*
 * Fills an empty reply, whatever its status, and follows no redirection. Returns -EAGAIN for a
 * failure that may pass, and -EPROTO for one of certificates, which will not.
 */
int http_post(Http *http, const Buffer *body, HttpReply *reply, Error *error);

void http_reply_deinit(HttpReply *reply);
