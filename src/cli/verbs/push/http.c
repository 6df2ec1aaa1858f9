#include "cli/verbs/push/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "cli/verbs/push/secrets.h"
#include "common/base/clock.h"
#include "config.h"

#define LIBCURL "libcurl.so.4"

// clang-format off
#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_cleanup) X(easy_getinfo) X(easy_init) X(easy_perform) X(easy_setopt) X(easy_strerror)   \
    X(free) X(global_cleanup) X(slist_append) X(slist_free_all) X(url) X(url_cleanup) X(url_get)   \
    X(url_set)
// clang-format on

typedef struct Curl {
#define DECLARE(name) __typeof__(curl_##name) *name;
    CURL_FUNCTIONS(DECLARE)
} Curl;

struct Http {
    Curl curl; /* all of them, or none */
    CURL *handle;
    CURLU *url;
    struct curl_slist *headers;
    char *address;
    char failure[CURL_ERROR_SIZE];
};

#define SET(http, option, value)                                                                   \
    ((http)->curl.easy_setopt((http)->handle, option, value) == CURLE_OK ? 0 : -ENOMEM)

static int load_curl(Curl *out, Error *error)
{
    /* It is never unloaded, as its TLS library leaves handlers behind for the exit. */
    void *library = dlopen(LIBCURL, RTLD_NOW);
    if (!library)
        return ERROR(error, -ELIBACC, "%s; install libcurl (libcurl4 on Debian)", dlerror());

    Curl curl;
#define LOAD(name)                                                                                 \
    curl.name = dlsym(library, "curl_" #name);                                                     \
    if (!curl.name)                                                                                \
        return ERROR(error, -ELIBBAD, "%s; install a newer libcurl", dlerror());
    CURL_FUNCTIONS(LOAD)
    *out = curl;
    return 0;
}

void http_free(Http *http)
{
    if (http->curl.easy_init) {
        http->curl.easy_cleanup(http->handle);
        http->curl.url_cleanup(http->url);
        http->curl.slist_free_all(http->headers);
        http->curl.free(http->address);
        http->curl.global_cleanup();
    }
    free(http);
}

static int get_part(Http *http, CURLUPart part, Buffer *out)
{
    char *text = NULL;
    if (http->curl.url_get(http->url, part, &text, 0) != CURLUE_OK)
        return -ENOMEM;
    buffer_append_text(out, text);
    http->curl.free(text);
    return buffer_status(out);
}

static int complete_path(Http *http, const char *ending)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    TRY(get_part(http, CURLUPART_PATH, &path));
    while (text_ends_with(buffer_text(&path), "/"))
        buffer_truncate(&path, path.size - 1);
    if (!text_ends_with(buffer_text(&path), ending))
        buffer_append_text(&path, ending);
    TRY(buffer_status(&path));
    return http->curl.url_set(http->url, CURLUPART_PATH, path.data, 0) == CURLUE_OK ? 0 : -ENOMEM;
}

static int parse_url(Http *http, const char *text, Error *error)
{
    CLEANUP(buffer_deinit) Buffer scheme = {0};
    if (http->curl.url_set(http->url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) == CURLUE_OK)
        TRY(get_part(http, CURLUPART_SCHEME, &scheme));
    if (!text_equal(buffer_text(&scheme), "http") && !text_equal(buffer_text(&scheme), "https"))
        return ERROR(error, -EINVAL, "--url needs an address like https://profiles.example:4040");
    return 0;
}

/* libcurl sends the user and the password decoded. A store may repeat the query either way. */
static int note_url_secrets(Http *http, TextList *secrets)
{
    char *user = NULL, *password = NULL, *query = NULL, *decoded = NULL;
    http->curl.url_get(http->url, CURLUPART_USER, &user, CURLU_URLDECODE);
    http->curl.url_get(http->url, CURLUPART_PASSWORD, &password, CURLU_URLDECODE);
    http->curl.url_get(http->url, CURLUPART_QUERY, &query, 0);
    http->curl.url_get(http->url, CURLUPART_QUERY, &decoded, CURLU_URLDECODE);
    int r = secrets_add_login(secrets, user ?: "", password ?: "");
    r = r ?: text_list_add(secrets, user ?: "");
    r = r ?: secrets_add_query(secrets, query ?: "");
    r = r ?: secrets_add_query(secrets, decoded ?: "");
    http->curl.free(user);
    http->curl.free(password);
    http->curl.free(query);
    http->curl.free(decoded);
    return r;
}

static int set_url(Http *http, const HttpOptions *options, Error *error)
{
    TRY(parse_url(http, options->url, error));
    TRY(note_url_secrets(http, options->secrets));
    TRY(complete_path(http, options->path));
    CLEANUP(buffer_deinit) Buffer whole = {0};
    TRY(get_part(http, CURLUPART_URL, &whole));
    TRY(SET(http, CURLOPT_URL, whole.data));

    static const CURLUPart secrets[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY};
    for (size_t i = 0; i < ARRAY_LEN(secrets); i++)
        http->curl.url_set(http->url, secrets[i], NULL, 0);
    CURLUcode result = http->curl.url_get(http->url, CURLUPART_URL, &http->address, 0);
    return result == CURLUE_OK ? 0 : -ENOMEM;
}

static int add_header(Http *http, const char *line)
{
    http->headers = TRY_ALLOC(http->curl.slist_append(http->headers, line));
    return 0;
}

static int set_credentials(Http *http, const HttpOptions *options)
{
    if (options->user) {
        TRY(SET(http, CURLOPT_USERNAME, options->user));
        TRY(SET(http, CURLOPT_PASSWORD, options->token));
        TRY(secrets_add_login(options->secrets, options->user, options->token));
    } else if (options->token) {
        TRY(text_list_add(options->secrets, options->token));
        TRY(SET(http, CURLOPT_HTTPAUTH, CURLAUTH_BEARER));
        TRY(SET(http, CURLOPT_XOAUTH2_BEARER, options->token));
    }
    if (options->ca_file) {
        TRY(SET(http, CURLOPT_CAINFO, options->ca_file));
        TRY(SET(http, CURLOPT_CAPATH, NULL));
    }
    TRY(SET(http, CURLOPT_SSLCERT, options->cert_file));
    return SET(http, CURLOPT_SSLKEY, options->key_file);
}

static size_t keep_start(char *data, size_t item_bytes, size_t count, void *context)
{
    Buffer *buffer = context;
    buffer_append(buffer, data, MIN(item_bytes * count, REPLY_MAX_BYTES - buffer->size));
    return item_bytes * count;
}

static int configure(Http *http, const HttpOptions *options)
{
    TRY(add_header(http, "Expect:")); /* spares a round trip */
    VEC_FOREACH (line, options->headers)
        TRY(add_header(http, *line));
    TRY(SET(http, CURLOPT_HTTPHEADER, http->headers));
    TRY(SET(http, CURLOPT_USERAGENT, "perfsnap/" PERFSNAP_VERSION));
    TRY(SET(http, CURLOPT_TIMEOUT_MS, (long)MAX(options->timeout_ns / NS_PER_MS, 1)));
    TRY(SET(http, CURLOPT_ERRORBUFFER, http->failure));
    TRY(SET(http, CURLOPT_HEADERFUNCTION, keep_start));
    TRY(SET(http, CURLOPT_WRITEFUNCTION, keep_start));
    return set_credentials(http, options);
}

int http_new(const HttpOptions *options, Http **out, Error *error)
{
    CLEANUP(http_freep) Http *http = TRY_ALLOC(calloc(1, sizeof(*http)));
    TRY(load_curl(&http->curl, error));
    http->handle = http->curl.easy_init();
    http->url = http->curl.url();
    if (!http->handle || !http->url)
        return -ENOMEM;
    TRY(set_url(http, options, error));
    TRY(configure(http, options));
    *out = TAKE(http);
    return 0;
}

const char *http_address(const Http *http)
{
    return http->address;
}

static int explain(const Http *http, CURLcode result, Error *error)
{
    const char *cause = http->failure[0] ? http->failure : http->curl.easy_strerror(result);
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return ERROR(error, -EPROTO, "%s; check --ca-file and the host's name", cause);
    case CURLE_SSL_CERTPROBLEM:
        return ERROR(error, -EPROTO, "%s; check --cert and --key", cause);
    case CURLE_SSL_CONNECT_ERROR:
        return ERROR(error, -EAGAIN, "%s; if the store has no TLS, begin --url with http://",
                     cause);
    default:
        return ERROR(error, -EAGAIN, "%s", cause);
    }
}

int http_post(Http *http, const Buffer *body, HttpReply *reply, Error *error)
{
    TRY(SET(http, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size));
    TRY(SET(http, CURLOPT_POSTFIELDS, buffer_text(body)));
    TRY(SET(http, CURLOPT_HEADERDATA, &reply->headers));
    TRY(SET(http, CURLOPT_WRITEDATA, &reply->body));
    CURLcode result = http->curl.easy_perform(http->handle);
    if (result != CURLE_OK)
        return explain(http, result, error);

    curl_off_t seconds = 0;
    http->curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    http->curl.easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), INT32_MAX) * NS_PER_S;
    return buffer_status(&reply->headers) ?: buffer_status(&reply->body);
}

void http_reply_deinit(HttpReply *reply)
{
    buffer_deinit(&reply->headers);
    buffer_deinit(&reply->body);
}
