#include "export/xml/parsing/sax.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <libxml/xmlschemas.h>
#include <pthread.h>

#include "common/base/units.h"
#include "export/xml/format.h"
#include "export/xml/schema.h"

/* libxml2 passes an attribute as five pointers. */
enum { SAX_NAME, SAX_PREFIX, SAX_URI, SAX_VALUE, SAX_VALUE_END, SAX_POINTERS };

typedef struct Sax {
    xmlParserCtxt *parser;
    Input *input;
    const TagHandler *handler;
    uint64_t piece_start; /* how much had been read at the last tag */
    bool has_root;
    bool newer_than_schema;
    int status; /* of the first failure or stop; after it, nothing is read or passed on */
    Error *error;
} Sax;

DEFINE_CLEANUP(xmlParserCtxt, xmlFreeParserCtxt)
DEFINE_CLEANUP(xmlSchemaParserCtxt, xmlSchemaFreeParserCtxt)
DEFINE_CLEANUP(xmlSchema, xmlSchemaFree)
DEFINE_CLEANUP(xmlSchemaValidCtxt, xmlSchemaFreeValidCtxt)

static int current_line(const Sax *sax)
{
    return sax->parser ? xmlSAX2GetLineNumber(sax->parser) : 1;
}

/* For the result of a handler, or of a check made beside one. */
static void conclude(Sax *sax, int result)
{
    sax->piece_start = sax->input->delivered_bytes;
    sax->status = result;
    if (result < 0)
        error_format(sax->error, result, "line %d: %s", current_line(sax),
                     error_text(sax->error, result));
}

static int refuse_attributes(Error *error)
{
    return ERROR(error, -EFBIG, "a tag has more than the limit of %d attributes",
                 XML_ATTRIBUTES_MAX);
}

/*
 * The parser's arrays grow by doubling, so these catch a flood while the tag is still being read.
 */
static int check_unfinished_piece(const Sax *sax)
{
    if (sax->parser && (sax->parser->maxatts > 4 * SAX_POINTERS * XML_ATTRIBUTES_MAX ||
                        sax->parser->nsNr > 2 * XML_ATTRIBUTES_MAX))
        return refuse_attributes(sax->error);
    if (sax->input->delivered_bytes - sax->piece_start > XML_PIECE_MAX_BYTES)
        return ERROR(sax->error, -EFBIG, "a tag or text is longer than the limit of %s",
                     units_format_size(XML_PIECE_MAX_BYTES).text);
    return 0;
}

/* Ending the input is the one way to stop libxml2 that is safe from within any of its callbacks. */
static int on_read(void *context, char *out, int size)
{
    Sax *sax = context;
    if (sax->status == 0)
        sax->status = check_unfinished_piece(sax);
    if (sax->status != 0)
        return 0;
    ssize_t got = input_read(sax->input, out, (size_t)size, sax->error);
    sax->status = (int)MIN(got, 0);
    return (int)MAX(got, 0);
}

static Slice slice_of(const xmlChar *text)
{
    return (Slice){(const char *)text, strlen((const char *)text)};
}

static bool declares_newer_minor(const Tag *root)
{
    Slice version = fields_optional(&(Fields){.tag = root}, "version");
    const char *dot = version.data ? memchr(version.data, '.', version.size) : NULL;
    uint64_t minor;
    return dot &&
           slice_to_number((Slice){dot + 1, (size_t)(version.data + version.size - dot - 1)},
                           &minor) &&
           minor > XML_FORMAT_MINOR;
}

/* Names with a prefix are somebody's extension, and are kept from the handler. */
static void on_start(void *context, const xmlChar *name, const xmlChar *prefix,
                     UNUSED const xmlChar *uri, UNUSED int namespace_count,
                     UNUSED const xmlChar **namespaces, int count, UNUSED int defaulted,
                     const xmlChar **pointers)
{
    Sax *sax = context;
    if (sax->status != 0)
        return;
    if (count > XML_ATTRIBUTES_MAX) {
        conclude(sax, refuse_attributes(sax->error));
        return;
    }
    Attribute attributes[XML_ATTRIBUTES_MAX];
    Tag tag = {slice_of(prefix ? BAD_CAST "extension" : name), attributes, 0, current_line(sax)};
    for (; count > 0; count--, pointers += SAX_POINTERS) {
        size_t size = (size_t)(pointers[SAX_VALUE_END] - pointers[SAX_VALUE]);
        Slice value = {(const char *)pointers[SAX_VALUE], size};
        if (!pointers[SAX_PREFIX])
            attributes[tag.attribute_count++] = (Attribute){slice_of(pointers[SAX_NAME]), value};
    }
    if (!sax->has_root)
        sax->newer_than_schema = declares_newer_minor(&tag);
    sax->has_root = true;
    conclude(sax, sax->handler->start(sax->handler->context, &tag, sax->error));
}

static void on_end(void *context, UNUSED const xmlChar *name, UNUSED const xmlChar *prefix,
                   UNUSED const xmlChar *uri)
{
    Sax *sax = context;
    if (sax->status == 0)
        conclude(sax, sax->handler->end(sax->handler->context, sax->error));
}

static void on_text(void *context, const xmlChar *text, int size)
{
    Sax *sax = context;
    if (sax->status != 0)
        return;
    Slice slice = {(const char *)text, (size_t)size};
    int result = sax->handler->text(sax->handler->context, slice, sax->error);
    if (result != 0)
        conclude(sax, result);
}

/* This comes before any declaration is parsed, so no entity can ever be defined. */
static void on_doctype(void *context, UNUSED const xmlChar *name, UNUSED const xmlChar *public_id,
                       UNUSED const xmlChar *system_id)
{
    Sax *sax = context;
    if (sax->status == 0)
        conclude(sax, ERROR(sax->error, -EBADMSG, "a snapshot has no DOCTYPE; remove it"));
    xmlStopParser(sax->parser);
}

static void on_error(void *context, xmlError *problem)
{
    Sax *sax = context;
    bool of_schema = problem->domain == XML_FROM_SCHEMASV;
    if (sax->status != 0 || problem->level < XML_ERR_ERROR || (of_schema && sax->newer_than_schema))
        return;
    const char *message = problem->message ? problem->message : "";
    conclude(sax, ERROR(sax->error, problem->code == XML_ERR_NO_MEMORY ? -ENOMEM : -EBADMSG,
                        "%s: %.*s", of_schema ? "against the schema" : "not well-formed XML",
                        (int)strcspn(message, "\n"), message));
}

static void ignore_message(UNUSED void *context, UNUSED const char *format, ...)
{
}

static int parse(Sax *sax)
{
    xmlParseDocument(sax->parser);
    if (sax->status == 0 && !sax->parser->wellFormed)
        return ERROR(sax->error, -EBADMSG, "not well-formed XML");
    return sax->status;
}

static int parse_and_validate(Sax *sax)
{
    CLEANUP(xmlSchemaFreeParserCtxtp)
    xmlSchemaParserCtxt *source = xmlSchemaNewMemParserCtxt(xml_schema, (int)strlen(xml_schema));
    CLEANUP(xmlSchemaFreep) xmlSchema *schema = source ? xmlSchemaParse(source) : NULL;
    CLEANUP(xmlSchemaFreeValidCtxtp)
    xmlSchemaValidCtxt *validator = schema ? xmlSchemaNewValidCtxt(schema) : NULL;
    if (!validator)
        return -ENOMEM;
    xmlSchemaSetValidStructuredErrors(validator, on_error, sax);
    xmlSchemaSAXPlugPtr plug =
        xmlSchemaSAXPlug(validator, &sax->parser->sax, &sax->parser->userData);
    if (!plug)
        return -ENOMEM;
    int result = parse(sax);
    xmlSchemaSAXUnplug(plug);

    /*
     * libxml2 2.9 caches what a broken document left open, and frees that only after a further run.
     */
    xmlSchemaSAXUnplug(xmlSchemaSAXPlug(validator, &sax->parser->sax, &sax->parser->userData));
    return result;
}

static int run(Sax *sax, bool validate)
{
    xmlSAXHandler callbacks = {
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .cdataBlock = on_text,
        .internalSubset = on_doctype,
    };
    CLEANUP(xmlFreeParserCtxtp)
    xmlParserCtxt *parser =
        xmlCreateIOParserCtxt(&callbacks, sax, on_read, NULL, sax, XML_CHAR_ENCODING_NONE);
    if (!parser)
        return -ENOMEM;
    sax->parser = parser;
    /* Without NOENT, `&amp;` in an attribute would arrive as `&#38;`. */
    xmlCtxtUseOptions(parser, XML_PARSE_NONET | XML_PARSE_NOENT);
    int result = validate ? parse_and_validate(sax) : parse(sax);
    sax->parser = NULL;
    return result;
}

int sax_parse(Input *input, const TagHandler *handler, bool validate, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);

    Error unheard = {0};
    Sax sax = {.input = input, .handler = handler, .error = error ? error : &unheard};
    /* Both are the thread's own. Errors of encoding reach no handler of the parser's. */
    xmlSetStructuredErrorFunc(&sax, on_error);
    xmlSetGenericErrorFunc(NULL, ignore_message);
    int result = run(&sax, validate);
    xmlSetStructuredErrorFunc(NULL, NULL);
    xmlResetLastError();
    return result;
}
