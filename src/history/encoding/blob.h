/* A profile as a blob: all of it but its machine code, in columns, compressed with zstd. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/profile/profile.h"

/* Appends a profile's columns, which are not compressed yet. Returns 0 or -ENOMEM. */
int blob_encode(const Profile *profile, Buffer *columns);

/*
 * Fills an empty profile from columns, which are not trusted. Returns 0, -EBADMSG, -ENOMEM, or
 * -EPROTONOSUPPORT for those of a newer release.
 */
int blob_decode(const Buffer *columns, Profile *profile, Error *error);

/* The same for its span, sources, labels, events and CPUs alone, which is much quicker. */
int blob_decode_header(const Buffer *columns, Profile *profile, Error *error);

/*
 * `reference` is NULL or the columns of an earlier profile, with which this one then shares names
 * and stacks. Decompression needs the same reference. Both append, and return as above.
 */
int blob_compress(const Buffer *columns, const Buffer *reference, Buffer *blob);
int blob_decompress(const Buffer *blob, const Buffer *reference, Buffer *columns, Error *error);
