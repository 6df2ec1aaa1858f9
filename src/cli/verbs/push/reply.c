#include "cli/verbs/push/reply.h"

#include <stdio.h>

#include "cli/output/json.h"

bool reply_find_field(const char *lines, size_t size, const char *name, ReplyText *value)
{
    bool found = false;
    size_t name_length = strlen(name);
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && lines[end] != '\r' && lines[end] != '\n';)
            end++;
        size_t next = start + name_length;
        if (next >= end || lines[next] != ':' || strncasecmp(lines + start, name, name_length) != 0)
            continue;
        for (next++; next < end && lines[next] == ' ';)
            next++;
        size_t length = MIN(end - next, sizeof(value->text) - 1);
        memcpy(value->text, lines + next, length);
        value->text[length] = '\0';
        found = true;
    }
    return found;
}

bool reply_is_web_page(const HttpReply *reply)
{
    ReplyText type;
    return reply_find_field(reply->headers.data, reply->headers.size, "content-type", &type) &&
           strcasestr(type.text, "html");
}

ReplyText reply_quote(const HttpReply *reply)
{
    CLEANUP(json_decrefp) json_t *object = json_loads(buffer_text(&reply->body), 0, NULL);
    const char *text = json_string_value(json_object_get(object, "message"));
    if (!text)
        text = reply_is_web_page(reply) ? "a web page" : buffer_text(&reply->body);
    ReplyText quote;
    snprintf(quote.text, sizeof(quote.text), "%.*s", (int)strcspn(text, "\r\n"), text);
    return quote;
}

PushResult reply_classify_status(const HttpReply *reply, Error *reason)
{
    long status = reply->status;
    PushResult result = RESULT_MISCONFIGURED;
    const char *remedy = "";
    if (status == 413)
        result = RESULT_TOO_LARGE;
    else if (status == 500)
        result = RESULT_FAULT;
    else if (status == 408 || status == 429 || status > 501)
        result = RESULT_BUSY;
    else if (status == 401 || status == 403)
        remedy = "; check --token-file, --user and --tenant";
    else
        remedy = "; check --url and --store";

    ReplyText quote = reply_quote(reply);
    error_format(reason, 0, "HTTP %ld%s%s%s", status, quote.text[0] ? ": " : "", quote.text,
                 remedy);
    return result;
}
