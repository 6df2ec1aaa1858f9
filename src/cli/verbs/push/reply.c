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

bool reply_is_from_web_server(const HttpReply *reply)
{
    return reply_is_web_page(reply) || strstr(buffer_text(&reply->body), "HTTPS server");
}

const char *reply_remedy(long status)
{
    return status == 401 || status == 403 ? "; check --token-file, --user and --tenant"
                                          : "; check --url and --store";
}

void reply_explain(const HttpReply *reply, const char *quote, const char *remedy, Error *reason)
{
    error_format(reason, 0, "HTTP %ld%s%s%s", reply->status, quote[0] ? ": " : "", quote, remedy);
}

static PushResult result_of_status(long status)
{
    if (status == 413)
        return RESULT_TOO_LARGE;
    if (status == 500)
        return RESULT_FAULT;
    return status == 408 || status == 429 || status > 501 ? RESULT_BUSY : RESULT_MISCONFIGURED;
}

PushResult reply_classify_status(const HttpReply *reply, Error *reason)
{
    PushResult result = result_of_status(reply->status);
    reply_explain(reply, reply_quote(reply).text,
                  result == RESULT_MISCONFIGURED ? reply_remedy(reply->status) : "", reason);
    return result;
}
