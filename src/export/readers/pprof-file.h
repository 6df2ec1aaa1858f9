/*
 * A pprof file in memory. Unpacked at once it would take dozens of times its size, so its outer
 * fields are walked here, and protobuf-c unpacks the message in each.
 */
#pragma once

#include "common/base/cursor.h"
#include "export/formats/pprof.pb-c.h"
#include "export/readers/format.h"

/* Past one of these a file is refused with -EFBIG. */
#define PPROF_MAX_BYTES (256 * MIB)
#define PPROF_TEXT_MAX_BYTES (UINT64_C(2048) * MIB) /* of strings, counted at each use */
#define PPROF_MESSAGE_MAX_BYTES MIB                 /* holds a sample of BUILDER_DEPTH_MAX frames */
enum {
    PPROF_FIELDS_MAX = 4000000, /* samples, locations, functions and strings together */
    PPROF_PARTS_MAX = 32000000, /* labels and lines: two bytes can cost an allocation */
    PPROF_MESSAGE_PARTS_MAX = 1024,
};

/* The fields of pprof's Profile, by their numbers. */
typedef enum PprofField {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_DROP_FRAMES,
    PPROF_KEEP_FRAMES,
    PPROF_TIME_NS,
    PPROF_DURATION_NS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_SAMPLE_TYPE,
    PPROF_FIELD_END,
} PprofField;

/* Set `error` alone. */
typedef struct PprofFile {
    Error *error;
    Buffer bytes;
    Strings texts;
    U32Vec text_ids;                  /* by the position in the file's table */
    int64_t numbers[PPROF_FIELD_END]; /* of the fields that are one number, or 0 */
    size_t parts;                     /* labels and lines so far */
    uint64_t text_bytes;              /* given out or counted so far */
} PprofFile;

void pprof_file_deinit(PprofFile *file);

bool pprof_file_recognize(const char *head, size_t size);

/* Reads the whole stream, and takes its strings and numbers. */
int pprof_file_load(PprofFile *file, InputStream *input);

/* A string, made clean. Returns -EBADMSG for a position outside the table, or -EFBIG. */
int pprof_file_text(PprofFile *file, int64_t position, const char **out);

/* Counts text that was made of the file's, such as a demangled name, towards the same limit. */
int pprof_file_count_text(PprofFile *file, size_t bytes);

/* Counts the labels of a sample, or the lines of a location, towards PPROF_PARTS_MAX. */
int pprof_file_count_parts(PprofFile *file, size_t count);

/* Unpacks each field of one number as a message of `type`, for a handler that must not keep it. */
typedef int PprofHandler(void *context, const void *message);
int pprof_file_each(const PprofFile *file, PprofField number,
                    const ProtobufCMessageDescriptor *type, PprofHandler *handler, void *context);
