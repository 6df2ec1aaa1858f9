/*
 * A file of the cache on disk, which holds what has been learned of one ELF file or kernel.
 *
 * It is a log of records, each with an id and a checksum. It is mapped, and a record is looked at
 * only when it is needed. The symbolizer cannot write, so it sends new records to the daemon, which
 * appends them. Each such batch begins with the key, which says what the file is about and which
 * build wrote it. A file with another key or any damage is dropped, and begun again.
 */
#pragma once

#include "common/base/map.h"
#include "symbolizer/base/finder.h"

/* Records that do not fit in one batch are not kept. It must be less than a message can hold. */
#define CACHE_BATCH_MAX_BYTES (24 * MIB)

enum { CACHE_OF_NAMES, CACHE_OF_RULES, CACHE_OF_SECTIONS };

typedef struct CacheKey {
    uint64_t build;
    FileIdentity file;
    FileIdentity alt; /* the alternate file of its DWARF, or all zeros */
    uint64_t content; /* one of the above */
} CacheKey;

/* All zeros is a file that has not been opened, and has no records. */
typedef struct CacheFile {
    bool is_open;
    bool is_damaged; /* the next batch replaces the file */
    CacheKey key;
    int fd; /* only with `bytes` */
    const uint8_t *bytes;
    size_t size;
    uint64_t modified_ns;
    Map records; /* each one's start in `bytes`, by id */
    Buffer batch;
} CacheFile;

/* A file that cannot be had is an empty one. */
void cache_file_open(CacheFile *file, const Finder *finder, const CacheKey *key);
void cache_file_close(CacheFile *file);

/* Replaces `out` by a checked copy of a record. Ids are above 0. */
bool cache_file_read(CacheFile *file, uint64_t id, Buffer *out);

/*
 * Checks a record and gives it in place, aligned to 8 bytes; or an empty cursor. What is taken from
 * it counts only if cache_file_has_changed() is false afterwards.
 */
Cursor cache_file_map(CacheFile *file, uint64_t id);
bool cache_file_has_changed(const CacheFile *file);

/* Forgets all records, and can still add some. */
void cache_file_unmap(CacheFile *file);

/* The same for a record that makes no sense, so the file is begun again. */
void cache_file_drop(CacheFile *file);

/* Takes the mapped pages out of our resident memory. They come back when read. */
void cache_file_release_pages(const CacheFile *file);

/* Adds a record to the batch. It can be read once the file is next opened. */
void cache_file_add(CacheFile *file, uint64_t id, const Buffer *content);

/* Sends the batch, if there is one. */
void cache_file_store(CacheFile *file, const Finder *finder);

/* Sends the batch with one more record, which may be large and is not copied. */
void cache_file_store_with(CacheFile *file, const Finder *finder, uint64_t id, Cursor content);

/* An array in a record: its count, its bytes, and padding to 8 bytes. */
void cache_put_array(Buffer *out, const void *items, size_t count, size_t item_bytes);
const void *cache_take_array(Cursor *in, size_t item_bytes, size_t *out_count);

#define CACHE_PUT_VEC(out, vec)                                                                    \
    cache_put_array(out, (vec)->items, (vec)->count, sizeof(*(vec)->items))

/* Appends a copy to `vec`. Returns 0, -EBADMSG or -ENOMEM. */
#define CACHE_TAKE_VEC(in, vec)                                                                    \
    ({                                                                                             \
        size_t count_;                                                                             \
        const void *items_ = cache_take_array(in, sizeof(*(vec)->items), &count_);                 \
        count_ > 0 ? VEC_APPEND(vec, items_, count_) : cursor_status(in);                          \
    })
