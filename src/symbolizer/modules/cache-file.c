#include "symbolizer/modules/cache-file.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "symbolizer/base/file-status.h"

enum { ALIGNMENT = 8, KEY_RECORD = 0 };

typedef struct RecordHeader {
    uint32_t checksum; /* of the key, the other fields and the content */
    uint32_t size;     /* of the content, which follows and is padded */
    uint64_t id;
} RecordHeader;

typedef struct CacheName {
    char text[CACHE_NAME_LENGTH + 1];
} CacheName;

static CacheName name_of(const CacheKey *key)
{
    CacheName name;
    snprintf(name.text, sizeof(name.text), "%016" PRIx64, stable_hash_bytes(key, sizeof(*key)));
    return name;
}

static size_t padding_after(size_t size)
{
    return -size % ALIGNMENT;
}

static void put_padded(Buffer *out, const void *data, size_t size)
{
    if (size > 0)
        buffer_append(out, data, size);
    buffer_append(out, (char[ALIGNMENT]){0}, padding_after(size));
}

static const void *take_padded(Cursor *in, size_t size)
{
    const void *data = cursor_take(in, size);
    cursor_take(in, padding_after(size));
    return data;
}

void cache_put_array(Buffer *out, const void *items, size_t count, size_t item_bytes)
{
    put_padded(out, &(uint64_t){count}, sizeof(uint64_t));
    put_padded(out, items, count * item_bytes);
}

const void *cache_take_array(Cursor *in, size_t item_bytes, size_t *out_count)
{
    uint64_t count = cursor_u64(in);
    if (count > in->left / item_bytes)
        cursor_fail(in);
    const void *items = take_padded(in, count * item_bytes);
    *out_count = in->failed ? 0 : count;
    return items;
}

static uint32_t checksum_of(const CacheFile *file, uint64_t id, const void *content, size_t size)
{
    uint32_t sum = libdeflate_crc32(0, &file->key, sizeof(file->key));
    sum = libdeflate_crc32(sum, (uint64_t[]){id, size}, 2 * sizeof(uint64_t));
    return size > 0 ? libdeflate_crc32(sum, content, size) : sum;
}

static const void *take_record(Cursor *in, RecordHeader *out_header)
{
    cursor_read(in, out_header, sizeof(*out_header));
    return take_padded(in, out_header->size);
}

static int list_records(CacheFile *file)
{
    for (Cursor in = cursor_of(file->bytes, file->size); in.left > 0;) {
        const uint8_t *start = in.next;
        RecordHeader header;
        const void *content = take_record(&in, &header);
        TRY(cursor_status(&in));
        if (start != file->bytes && header.id != KEY_RECORD)
            TRY(map_put(&file->records, header.id, (void *)start));
        else if (header.size != sizeof(CacheKey) || memcmp(content, &file->key, header.size) != 0)
            return -EBADMSG;
    }
    return 0;
}

void cache_file_open(CacheFile *file, const Finder *finder, const CacheKey *key)
{
    *file = (CacheFile){.is_open = true, .key = *key};
    AUTO_CLOSE int fd = finder->cache_access == CACHE_NONE
                            ? -ENOENT
                            : finder_open(finder, ORIGIN_CACHE, name_of(key).text);
    struct stat status;
    if (fd < 0 || file_status(fd, &status) < 0)
        return;
    const void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return;
    file->fd = take_fd(&fd);
    file->bytes = bytes;
    file->size = (size_t)status.st_size;
    file->modified_ns = timespec_to_ns(status.st_mtim);
    if (list_records(file) < 0)
        cache_file_drop(file);
}

void cache_file_unmap(CacheFile *file)
{
    map_deinit(&file->records);
    if (file->bytes) {
        munmap((void *)TAKE(file->bytes), file->size);
        closep(&file->fd);
    }
}

void cache_file_close(CacheFile *file)
{
    cache_file_unmap(file);
    buffer_deinit(&file->batch);
    *file = (CacheFile){0};
}

void cache_file_drop(CacheFile *file)
{
    cache_file_unmap(file);
    file->is_damaged = true;
}

bool cache_file_has_changed(const CacheFile *file)
{
    struct stat now;
    return !file->bytes || file_status(file->fd, &now) < 0 || (size_t)now.st_size < file->size ||
           timespec_to_ns(now.st_mtim) != file->modified_ns;
}

/*
 * Reading past the end of a truncated file is SIGBUS, so its size is checked first. If it is
 * truncated after that, this process dies, and the daemon asks a new one.
 */
static const void *find_record(CacheFile *file, uint64_t id, RecordHeader *out_header)
{
    const uint8_t *start = map_get(&file->records, id);
    if (!start)
        return NULL;
    struct stat now;
    if (file_status(file->fd, &now) == 0 && (size_t)now.st_size >= file->size) {
        Cursor in = cursor_of(start, file->size - (size_t)(start - file->bytes));
        const void *content = take_record(&in, out_header);
        if (!in.failed)
            return content;
    }
    cache_file_drop(file);
    return NULL;
}

static bool check_record(CacheFile *file, uint64_t id, const RecordHeader *header,
                         const void *content)
{
    bool is_sound = header->checksum == checksum_of(file, id, content, header->size);
    if (!is_sound)
        cache_file_drop(file);
    return is_sound;
}

bool cache_file_read(CacheFile *file, uint64_t id, Buffer *out)
{
    RecordHeader header;
    const void *content = find_record(file, id, &header);
    if (!content)
        return false;
    buffer_truncate(out, 0);
    buffer_append(out, content, header.size);
    return buffer_status(out) == 0 && check_record(file, id, &header, out->data);
}

Cursor cache_file_map(CacheFile *file, uint64_t id)
{
    RecordHeader header;
    const void *content = find_record(file, id, &header);
    return content && check_record(file, id, &header, content) ? cursor_of(content, header.size)
                                                               : cursor_of(NULL, 0);
}

void cache_file_release_pages(const CacheFile *file)
{
    if (file->bytes)
        madvise((void *)file->bytes, file->size, MADV_DONTNEED);
}

static void put_header(CacheFile *file, uint64_t id, const void *content, size_t size)
{
    RecordHeader header = {checksum_of(file, id, content, size), (uint32_t)size, id};
    put_padded(&file->batch, &header, sizeof(header));
}

/* Adds all of a record but its content, if that will fit. */
static bool begin_record(CacheFile *file, uint64_t id, const void *content, size_t size)
{
    if (file->batch.size + size > CACHE_BATCH_MAX_BYTES)
        return false;
    if (file->batch.size == 0) {
        put_header(file, KEY_RECORD, &file->key, sizeof(file->key));
        put_padded(&file->batch, &file->key, sizeof(file->key));
    }
    put_header(file, id, content, size);
    return true;
}

void cache_file_add(CacheFile *file, uint64_t id, const Buffer *content)
{
    if (buffer_status(content) == 0 && begin_record(file, id, content->data, content->size))
        put_padded(&file->batch, content->data, content->size);
}

static void send_batch(CacheFile *file, const Finder *finder, Cursor last_content)
{
    const struct iovec parts[] = {{file->batch.data, file->batch.size},
                                  {(void *)last_content.next, last_content.left},
                                  {(char[ALIGNMENT]){0}, padding_after(last_content.left)}};
    if (file->batch.size > 0 && buffer_status(&file->batch) == 0 &&
        finder->cache_access == CACHE_WRITE)
        finder->store(finder->context, name_of(&file->key).text, TAKE(file->is_damaged), parts,
                      ARRAY_LEN(parts));
    buffer_deinit(&file->batch);
}

void cache_file_store(CacheFile *file, const Finder *finder)
{
    send_batch(file, finder, cursor_of(NULL, 0));
}

void cache_file_store_with(CacheFile *file, const Finder *finder, uint64_t id, Cursor content)
{
    if (begin_record(file, id, content.next, content.left))
        send_batch(file, finder, content);
}
