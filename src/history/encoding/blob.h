/*
 * A profile as a blob: all of it but its machine code, in columns (see format.h), compressed with
 * zstd. Sources, events, processes and threads keep their positions; the rest is put in order.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/profile/profile.h"

/* What a blob may hold, which bounds the memory that decoding takes. */
#define BLOB_COLUMNS_MAX_BYTES (256 * MIB) /* a busy minute of 64 CPUs takes about 10 MB */
enum {
    BLOB_ROWS_MAX = 1 << 24,   /* in one section */
    BLOB_FRAMES_MAX = 1 << 27, /* in all stacks, which share them in a blob but not in memory */
    BLOB_EVENTS_MAX = 1024,    /* as in XML */
};

/*
 * Appends a profile's columns, which are not compressed yet. Returns 0 or -ENOMEM. It refuses what
 * could not be decoded: -EFBIG past a limit, and -EBADMSG where the profile breaks the model's
 * rules.
 */
int blob_encode(const Profile *profile, Buffer *columns);

/*
 * Fills an empty profile from columns, which are not trusted. Returns 0, -EBADMSG, -ENOMEM, or
 * -EPROTONOSUPPORT for those of a newer release.
 */
int blob_decode(const Buffer *columns, Profile *profile, Error *error);

/*
 * The same, but quicker, as it skips the kinds of sample that have a bit in `kinds`. Their events
 * stay, with CPUs that have counted nothing. Without both kinds, no code or thread is left either.
 */
int blob_decode_without(const Buffer *columns, uint32_t kinds, Profile *profile, Error *error);

/*
 * Refuses all that blob_decode() would, in less time. The profile gets no symbols, locations or
 * stacks, so its entries and totals must not be followed to them.
 */
int blob_check(const Buffer *columns, Profile *profile, Error *error);

/*
 * `reference` is NULL or the columns of an earlier profile, with which this one then shares names
 * and stacks. Decompression needs the same reference; another one fails the blob's checksum. Both
 * append, and return as above. A busy minute that is near in time serves best, and saves about 15%;
 * several together save little more, and cost more time.
 */
int blob_compress(const Buffer *columns, const Buffer *reference, Buffer *blob);
int blob_decompress(const Buffer *blob, const Buffer *reference, Buffer *columns, Error *error);
