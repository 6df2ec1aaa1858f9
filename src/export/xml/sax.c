#include "export/xml/sax.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <libxml/xmlschemas.h>
#include <pthread.h>

#include "common/base/units.h"
#include "export/xml/format.h"

#if LIBXML_VERSION >= 21200
typedef const xmlError LibxmlError;
#else
typedef xmlError LibxmlError;
#endif

typedef struct Sax {
    xmlParserCtxt *parser;
    InputStream *input;
    const SaxHandler *handler;
    uint64_t last_tag_bytes; /* how much had been read at the last tag */
    int status; /* of the first failure or stop; after it, nothing is read or passed on */
    Error *error;
} Sax;

DEFINE_CLEANUP(xmlSchemaParserCtxt, xmlSchemaFreeParserCtxt)
DEFINE_CLEANUP(xmlSchema, xmlSchemaFree)
DEFINE_CLEANUP(xmlSchemaValidCtxt, xmlSchemaFreeValidCtxt)

static int current_line(const Sax *sax)
{
    return sax->parser ? xmlSAX2GetLineNumber(sax->parser) : 1;
}

/* Records the result of a callback, and puts the line in front of its message. */
static void set_status(Sax *sax, int result)
{
    sax->last_tag_bytes = sax->input->delivered_bytes;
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

static int check_unfinished_tag(const Sax *sax)
{
#if LIBXML_VERSION < 21200
    /*
     * These versions take quadratic time over a tag's attributes before on_start() can count them.
     * The size of the parser's arrays, which grow by doubling, shows a flood sooner.
     */
    if (sax->parser && (sax->parser->maxatts > 4 * (int)SAX_POINTERS * XML_ATTRIBUTES_MAX ||
                        sax->parser->nsNr > 2 * XML_ATTRIBUTES_MAX))
        return refuse_attributes(sax->error);
#endif
    if (sax->input->delivered_bytes - sax->last_tag_bytes > XML_TAG_MAX_BYTES)
        return ERROR(sax->error, -EFBIG, "a tag or text is longer than the limit of %s",
                     units_format_size(XML_TAG_MAX_BYTES).text);
    return 0;
}

/* Ending the input is the one way to stop libxml2 that is safe from within any of its callbacks. */
static int on_read(void *context, char *out, int size)
{
    Sax *sax = context;
    if (sax->status == 0)
        sax->status = check_unfinished_tag(sax);
    if (sax->status != 0)
        return 0;
    ssize_t got = input_stream_read(sax->input, out, (size_t)size, sax->error);
    sax->status = (int)MIN(got, 0);
    return (int)MAX(got, 0);
}

/* An element with a prefix is somebody's extension, so it gets a name that the format lacks. */
static void on_start(void *context, const xmlChar *name, const xmlChar *prefix,
                     UNUSED const xmlChar *uri, int namespace_count,
                     UNUSED const xmlChar **namespaces, int attribute_count, UNUSED int defaulted,
                     const xmlChar **attributes)
{
    Sax *sax = context;
    if (sax->status != 0)
        return;
    Tag tag = {
        .name = prefix ? "an element of another namespace" : (const char *)name,
        .attributes = attributes,
        .attribute_count = (size_t)attribute_count,
        .line = current_line(sax),
        .error = sax->error,
    };
    set_status(sax, MAX(attribute_count, namespace_count) > XML_ATTRIBUTES_MAX
                        ? refuse_attributes(sax->error)
                        : sax->handler->start(sax->handler->context, &tag));
}

static void on_end(void *context, UNUSED const xmlChar *name, UNUSED const xmlChar *prefix,
                   UNUSED const xmlChar *uri)
{
    Sax *sax = context;
    if (sax->status == 0)
        set_status(sax, sax->handler->end(sax->handler->context, sax->error));
}

static void on_text(void *context, const xmlChar *text, int size)
{
    Sax *sax = context;
    if (sax->status == 0)
        sax->handler->text(sax->handler->context, (Slice){(const char *)text, (size_t)size});
}

/* This comes before any declaration is parsed, so no entity can ever be defined. */
static void on_doctype(void *context, UNUSED const xmlChar *name, UNUSED const xmlChar *public_id,
                       UNUSED const xmlChar *system_id)
{
    Sax *sax = context;
    if (sax->status == 0)
        set_status(sax, ERROR(sax->error, -EBADMSG, "a profile has no DOCTYPE; remove it"));
    xmlStopParser(sax->parser);
}

static void on_error(void *context, LibxmlError *problem)
{
    Sax *sax = context;
    bool of_schema = problem->domain == XML_FROM_SCHEMASV;
    if (sax->status != 0 || problem->level < XML_ERR_ERROR ||
        (of_schema && !sax->handler->check_schema))
        return;
    if (problem->code == XML_ERR_DOCUMENT_EMPTY) { /* also if anything else precedes the root */
        set_status(sax, ERROR(sax->error, -EBADMSG, "it is not XML, and so no snapshot"));
        return;
    }
    const char *message = problem->message ? problem->message : "";
    set_status(sax, ERROR(sax->error, problem->code == XML_ERR_NO_MEMORY ? -ENOMEM : -EBADMSG,
                          "%s: %.*s", of_schema ? "against the schema" : "not well-formed XML",
                          (int)strcspn(message, "\n"), message));
}

static void ignore_message(UNUSED void *context, UNUSED const char *format, ...)
{
}

static int parse(Sax *sax, xmlSAXHandler *callbacks, void *context)
{
    sax->parser = TRY_ALLOC(
        xmlCreateIOParserCtxt(callbacks, context, on_read, NULL, sax, XML_CHAR_ENCODING_NONE));
    /* Without NOENT, `&amp;` in an attribute would arrive as `&#38;`. */
    xmlCtxtUseOptions(sax->parser, XML_PARSE_NONET | XML_PARSE_NOENT);
    int result = xmlParseDocument(sax->parser);
    xmlFreeParserCtxt(TAKE(sax->parser));
    if (sax->status == 0 && result < 0)
        return ERROR(sax->error, -EBADMSG, "not well-formed XML");
    return sax->status;
}

/* The validator puts its own callbacks in the place of ours, and calls ours first. */
static int parse_with_schema(Sax *sax, xmlSAXHandler *callbacks)
{
    CLEANUP(xmlSchemaFreeParserCtxtp)
    xmlSchemaParserCtxt *source = xmlSchemaNewMemParserCtxt(xml_schema, (int)strlen(xml_schema));
    CLEANUP(xmlSchemaFreep) xmlSchema *schema = source ? xmlSchemaParse(source) : NULL;
    CLEANUP(xmlSchemaFreeValidCtxtp)
    xmlSchemaValidCtxt *validator = schema ? xmlSchemaNewValidCtxt(schema) : NULL;
    if (!validator)
        return -ENOMEM;
    xmlSchemaSetValidStructuredErrors(validator, on_error, sax);
    void *context = sax;
    xmlSchemaSAXPlugPtr plug = TRY_ALLOC(xmlSchemaSAXPlug(validator, &callbacks, &context));
    int result = parse(sax, callbacks, context);
    xmlSchemaSAXUnplug(plug);

    /* libxml2 2.9 frees what a broken document left open only at the end of a further run. */
    xmlSchemaSAXUnplug(xmlSchemaSAXPlug(validator, &callbacks, &context));
    return result;
}

int sax_parse(InputStream *input, const SaxHandler *handler, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);

    xmlSAXHandler callbacks = {
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .cdataBlock = on_text,
        .internalSubset = on_doctype,
    };
    Error unwanted = {0};
    Sax sax = {.input = input, .handler = handler, .error = error ? error : &unwanted};
    /* Errors of encoding reach only these handlers, which libxml2 keeps for each thread. */
    xmlSetStructuredErrorFunc(&sax, on_error);
    xmlSetGenericErrorFunc(NULL, ignore_message);
    int result =
        handler->check_schema ? parse_with_schema(&sax, &callbacks) : parse(&sax, &callbacks, &sax);
    xmlSetStructuredErrorFunc(NULL, NULL);
    xmlResetLastError();
    return result;
}
