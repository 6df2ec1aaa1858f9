#include "export/readers/detect.h"

#include <fnmatch.h>

#include "export/readers/folded.h"
#include "export/readers/opreport.h"
#include "export/readers/pprof.h"
#include "export/xml/reader.h"

#define PERF_SCRIPT_REMEDY                                                                         \
    "; if perf script printed it, fold it with FlameGraph's stackcollapse-perf.pl"

enum { OTLP_KEY_WITHIN = 40 }; /* bytes: the key, and the tags and lengths of three messages */

/* The first that recognizes a file reads it. */
static const ForeignFormat *const formats[] = {
    &opreport_format,
    &pprof_format,
    &folded_format,
};

static int read_foreign(const ForeignFormat *format, InputStream *input, Builder *builder)
{
    TRY(input_stream_limit(input, format->max_bytes, builder->error));
    TRY(builder_begin(builder));
    int r = format->read(input, builder);
    if (r < 0 && builder->error)
        return ERROR(builder->error, r, "read as %s, %s", format->name,
                     error_text(builder->error, r));
    return r;
}

/* What gperftools writes, and Go with `debug=1`. Their addresses have no meaning by themselves. */
static bool is_legacy_pprof(const Buffer *head)
{
    static const char *const titles[] = {
        "heap profile: ",  "goroutine profile: ", "threadcreate profile: ",
        "--- contention:", "--- mutex:",          NULL};
    static const uint64_t cpu_header[] = {0, 3, 0};
    return text_starts_with_any(buffer_text(head), titles) ||
           (head->size >= sizeof(cpu_header) &&
            memcmp(head->data, cpu_header, sizeof(cpu_header)) == 0);
}

/* A resource's first attribute. pprof's reader would take the file for a damaged one of its own. */
static bool is_otlp(const Buffer *head)
{
    static const char key[] = "\n\fservice.name\x12";
    return memmem(buffer_text(head), MIN(head->size, (size_t)OTLP_KEY_WITHIN), key, strlen(key));
}

/* Whether the XML parser's complaint would mean anything: also in UTF-16, or after stray text. */
static bool is_like_xml(const Buffer *head)
{
    static const char *const starts[] = {"<", "\xef\xbb\xbf<", "\xff\xfe", "\xfe\xff", NULL};
    const char *text = buffer_text(head);
    return text_starts_with_any(text + strspn(text, " \t\r\n"), starts) || strstr(text, "<Profile");
}

/* `perf script` starts a sample with the likes of `node 4711 [001] 23489.123456: `. */
static bool is_like_perf_script(const Buffer *head)
{
    return fnmatch("*[0-9].[0-9][0-9][0-9][0-9][0-9][0-9]: *", buffer_text(head), 0) == 0;
}

static int read_snapshot(InputStream *input, Profile *profile, Error *error)
{
    bool is_unknown = input->head.size > 0 && !is_like_xml(&input->head);
    const char *remedy = is_unknown && is_like_perf_script(&input->head) ? PERF_SCRIPT_REMEDY : "";
    int r = xml_read_stream(input, profile, error);
    if (r == -EBADMSG && is_unknown)
        return ERROR(error, r, "it is no snapshot, nor pprof, folded stacks or OProfile's XML%s",
                     remedy);
    return r;
}

int read_any_format(int fd, Wanted wanted, Profile *profile, Error *error)
{
    CLEANUP(input_stream_deinit) InputStream input = {0};
    TRY(input_stream_init(&input, fd, error));
    input_stream_unpack_whole(&input);
    TRY(input_stream_peek(&input, error));
    if (is_legacy_pprof(&input.head))
        return ERROR(error, -EBADMSG,
                     "it is in one of pprof's legacy formats; convert it with: go tool pprof "
                     "-proto -output profile.pb.gz PROGRAM FILE");
    if (is_otlp(&input.head))
        return ERROR(error, -EBADMSG, "it is OTLP, which perfsnap writes but does not read");
    CLEANUP(builder_deinit) Builder builder = {profile, error, .wanted = wanted};
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (formats[i]->recognize(buffer_text(&input.head), input.head.size))
            return read_foreign(formats[i], &input, &builder);
    return read_snapshot(&input, profile, error);
}
