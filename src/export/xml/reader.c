/*
 * Builds a profile from SAX events, by the tree in elements.c. An element that the tree lacks may
 * be from a newer minor version, and is skipped with all that it holds.
 */
#include "export/xml/reader.h"

#include "common/base/text.h"
#include "common/profile/seconds.h"
#include "export/xml/elements.h"
#include "export/xml/usage.h"

static void reader_deinit(Reader *reader)
{
    map_deinit(&reader->sources);
    map_deinit(&reader->events);
    ids_deinit(&reader->symbols);
    ids_deinit(&reader->ticks);
    ids_deinit(&reader->call_sites);
    stated_sums_deinit(&reader->sums);
    VEC_DEINIT(&reader->waiting_counts);
    VEC_DEINIT(&reader->waiting_losses);
    buffer_deinit(&reader->location_number);
    VEC_DEINIT(&reader->tick_sums);
    buffer_deinit(&reader->digits);
    VEC_DEINIT(&reader->frames);
}

static const Element skipped = {0};

static const Element *find_child(const Element *parent, const char *name, ReadMode mode)
{
    for (const Element *child = parent->children; child && child->name; child++)
        if (child->name[0] == name[0] && mode >= child->from_mode && text_equal(child->name, name))
            return child;
    return &skipped;
}

static int refuse_root(const Tag *tag)
{
    if (text_equal(tag->name, "profile"))
        return ERROR(tag->error, -EBADMSG,
                     "it is OProfile's XML, not a snapshot; report, annotate, diff and export "
                     "read it if you name the file");
    return ERROR(tag->error, -EBADMSG, "it is no perfsnap snapshot: its root is %.40s, not Profile",
                 tag->name);
}

static int on_start(void *context, Tag *tag)
{
    Reader *reader = context;
    if (reader->depth == XML_DEPTH_MAX)
        return ERROR(tag->error, -EFBIG, "it nests deeper than the limit of %d", XML_DEPTH_MAX);
    const OpenElement *parent = &reader->open[reader->depth++];
    const Element *element = find_child(parent->element, tag->name, reader->mode);
    if (element == &skipped && parent->element == &xml_document)
        return refuse_root(tag);
    reader->open[reader->depth] = (OpenElement){element, parent->scope};
    return element->start ? element->start(reader, tag) : 0;
}

static int on_end(void *context, Error *error)
{
    Reader *reader = context;
    const Element *element = reader->open[reader->depth--].element;
    return element->end ? element->end(reader, error) : 0;
}

static void on_text(void *context, Slice text)
{
    Reader *reader = context;
    const Element *element = reader->open[reader->depth].element;
    if (element->text)
        element->text(reader, text);
}

static int read_stream(InputStream *input, ReadMode mode, Profile *profile, bool *out_newer,
                       Error *error)
{
    CLEANUP(reader_deinit)
    Reader reader = {
        .profile = profile,
        .mode = mode,
        .handler = {on_start, on_end, on_text, &reader, .check_schema = mode == CHECK_SCHEMA},
        .open = {{.element = &xml_document}},
        .symbols = {"SymbolData", .letter = 's'},
        .ticks = {"VmaOffsetTick", .letter = 't'},
        .call_sites = {"CallSite", .letter = 'c'},
    };
    if (TRY(sax_parse(input, &reader.handler, error)) == SAX_STOP)
        return 0;
    if (reader.sections_read < SECTIONS)
        return ERROR(error, -EBADMSG, "Profile has no ProcessList");
    if (mode >= CHECK_SUMS)
        TRY(stated_sums_check(&reader.sums, profile, error));
    TRY(stated_sums_check_cpus(profile, error));
    if (out_newer)
        *out_newer = reader.newer_than_schema;
    usage_sort(profile);
    return seconds_align(profile);
}

static int read_document(int fd, ReadMode mode, Profile *profile, bool *out_newer, Error *error)
{
    CLEANUP(input_stream_deinit) InputStream input = {0};
    TRY(input_stream_init(&input, fd, error));
    if (mode != READ_HEADER)
        input_stream_unpack_whole(&input);
    return read_stream(&input, mode, profile, out_newer, error);
}

int xml_read_stream(InputStream *input, Profile *profile, Error *error)
{
    return read_stream(input, READ_STACKS, profile, NULL, error);
}

int xml_read_header(int fd, Profile *profile, Error *error)
{
    return read_document(fd, READ_HEADER, profile, NULL, error);
}

int xml_read(int fd, Profile *profile, Error *error)
{
    return read_document(fd, READ_STACKS, profile, NULL, error);
}

int xml_read_checking_sums(int fd, Profile *profile, Error *error)
{
    return read_document(fd, CHECK_SUMS, profile, NULL, error);
}

int xml_validate(int fd, Profile *profile, bool *out_newer, Error *error)
{
    return read_document(fd, CHECK_SCHEMA, profile, out_newer, error);
}
