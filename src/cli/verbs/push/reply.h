/* What the stores' replies have in common. No reply is trusted. */
#pragma once

#include "cli/verbs/push/http.h"

/*
 * After RESULT_TOO_LARGE and RESULT_REFUSED the pieces of the request are sent again, fewer at a
 * time. So the store must have kept none of them, or must know a copy when it gets one.
 */
typedef enum PushResult {
    RESULT_ACCEPTED,
    RESULT_PARTIAL,       /* it kept some and refused some, and none may be sent again */
    RESULT_REJECTED,      /* it refused the request, which may not be sent again even in parts */
    RESULT_TOO_LARGE,     /* less may be accepted */
    RESULT_REFUSED,       /* some piece never will be, but others may */
    RESULT_BUSY,          /* the store is away, or takes nothing just now */
    RESULT_FAULT,         /* it failed, which some piece may have caused */
    RESULT_MISCONFIGURED, /* nothing will be accepted until a person acts */
} PushResult;

enum { QUOTE_MAX_BYTES = 512 }; /* of the server's own words, which leaves room for ours */

typedef struct ReplyText {
    char text[QUOTE_MAX_BYTES];
} ReplyText;

/* Finds the last line `name: value` among headers or trailers. */
bool reply_find_field(const char *lines, size_t size, const char *name, ReplyText *value);

bool reply_is_web_page(const HttpReply *reply);

/* Whether a 400 says nothing of a profile, as when plain HTTP is spoken to a TLS port. */
bool reply_is_from_web_server(const HttpReply *reply);

/* The first line of the body, or of its `message` if it is JSON. */
ReplyText reply_quote(const HttpReply *reply);

/* What to check after RESULT_MISCONFIGURED, as the end of a sentence. */
const char *reply_remedy(long status);

/* Writes the status, the server's words and the remedy. The last two may be empty. */
void reply_explain(const HttpReply *reply, const char *quote, const char *remedy, Error *reason);

/* For a failure that any server or proxy may give. Never RESULT_ACCEPTED. */
PushResult reply_classify_status(const HttpReply *reply, Error *reason);
