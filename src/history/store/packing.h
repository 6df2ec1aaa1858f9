/*
 * The blob of a step or sums. That of large sums has three forms (see abridged.h), each compressed
 * against those before it. The first two start with their sizes, and are all that most queries
 * read.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/profile/profile.h"
#include "history/store/contents.h"

typedef enum Form { FORM_WITHOUT_FUNCTIONS, FORM_WITHOUT_PROGRAMS, FORM_WHOLE } Form;

/*
 * Fills an empty blob, and sets the part's `abridged_bytes` if it has three forms. It may change
 * the profile. Returns as blob_encode() does.
 */
int packing_pack(Profile *profile, StoredPart *part, Buffer *blob);

/* Appends the columns of one of three forms. Returns as blob_decompress() does. */
int packing_unpack(const Buffer *blob, Form form, Buffer *columns, Error *error);
