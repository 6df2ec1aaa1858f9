/*
 * A catalog as a stream of records, for the spool and for the symbolizer's replies.
 *
 * Each record (see tlv.h) is written once, before its first use, and is known from then on by its
 * ordinal among the stream's records of that type. The formats that embed these records number
 * their own types from CATALOG_RECORD_LIMIT. Spools hold them, so a record may gain fields at its
 * end, but never changes otherwise.
 */
#pragma once

#include "common/base/tlv.h"
#include "common/profile/catalog.h"

enum {
    CATALOG_RECORD_STRING = 1, /* text; the ordinal 0 is the empty string, and is not written */
    CATALOG_RECORD_MODULE,     /* name, build ID */
    CATALOG_RECORD_SYMBOL,     /* module, name, linkage name, file, line, resolved, address, size */
    CATALOG_RECORD_CODE,       /* symbol, code */
    CATALOG_RECORD_LOCATION,   /* symbol, offset, file, line, n, n times (name, file, line) */
    CATALOG_RECORD_RUNTIME,    /* module, language; a module may be marked after its first use */
    CATALOG_RECORD_LIMIT = 16,
};

typedef struct Ordinals {
    U32Vec by_position; /* plus one; 0 for what is not written yet */
    uint32_t count;
} Ordinals;

/* Set `catalog` alone. */
typedef struct CatalogEncoder {
    const Catalog *catalog;
    Ordinals strings, modules, symbols, locations, runtimes;
} CatalogEncoder;

void catalog_encoder_deinit(CatalogEncoder *encoder);
size_t catalog_encoder_bytes(const CatalogEncoder *encoder);

/* How far a stream had come. To discard what was appended since, rewind the encoder too. */
typedef struct CatalogMark {
    uint32_t strings, modules, symbols, locations, runtimes;
} CatalogMark;

CatalogMark catalog_encoder_mark(const CatalogEncoder *encoder);
void catalog_encoder_rewind(CatalogEncoder *encoder, CatalogMark mark);

/* These append whatever records the stream still lacks, and return the ordinal or -ENOMEM. */
int catalog_encode_string(CatalogEncoder *encoder, StringId id, Buffer *out);
int catalog_encode_location(CatalogEncoder *encoder, uint32_t location, Buffer *out);

/* Appends the code of a symbol that has some. Returns 0 or -ENOMEM. */
int catalog_encode_code(CatalogEncoder *encoder, uint32_t symbol, Buffer *out);

/* Set `catalog` alone. The stream is not trusted. */
typedef struct CatalogDecoder {
    Catalog *catalog;
    U32Vec strings, modules, symbols, locations; /* positions, by ordinal */
} CatalogDecoder;

void catalog_decoder_deinit(CatalogDecoder *decoder);

/* Reads a record's fields, and ignores an unknown type. Returns 0, -EBADMSG or -ENOMEM. */
int catalog_decode_record(CatalogDecoder *decoder, int type, Cursor *in);

/* These read an ordinal and return its position in the catalog. A bad one fails the cursor. */
StringId catalog_decode_string(const CatalogDecoder *decoder, Cursor *in);
uint32_t catalog_decode_location(const CatalogDecoder *decoder, Cursor *in);
