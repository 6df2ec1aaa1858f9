#include "image.h"

#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/map.h"

enum { PAGE_BYTES = 4096, THREADS_MAX = 64 };
#define FILE_MAX_BYTES (512 * MIB)

static void free_pages(Map *pages)
{
    MAP_FOREACH (uint8_t, page, pages)
        free(page);
    map_deinit(pages);
}

static int add_to_memory(Map *pages, const ImageChunk *chunk)
{
    uint64_t number = chunk->place / PAGE_BYTES;
    if (!map_get(pages, number)) {
        AUTO_FREE uint8_t *added = TRY_ALLOC(calloc(1, PAGE_BYTES));
        TRY(map_put(pages, number, added));
        added = NULL;
    }
    size_t offset = chunk->place % PAGE_BYTES;
    memcpy((uint8_t *)map_get(pages, number) + offset, chunk->bytes,
           MIN(sizeof(chunk->bytes), PAGE_BYTES - offset));
    return 0;
}

static int copy_from_pages(void *pages, uint64_t runtime_address, void *out, size_t size)
{
    size_t done = 0;
    for (const uint8_t *page;
         done < size && (page = map_get(pages, (runtime_address + done) / PAGE_BYTES));) {
        size_t offset = (runtime_address + done) % PAGE_BYTES;
        size_t part = MIN(size - done, PAGE_BYTES - offset);
        memcpy((uint8_t *)out + done, page + offset, part);
        done += part;
    }
    return done > 0 ? (int)done : -EFAULT;
}

/* The file is sparse, so it costs little however large it is. */
static int unpack(Cursor chunks, uint64_t file_bytes, ElfFile *out_file, Map *out_pages)
{
    AUTO_CLOSE int fd = TRY(SYS(memfd_create("runtime", MFD_CLOEXEC)));
    while (chunks.left >= sizeof(ImageChunk)) {
        ImageChunk chunk;
        cursor_read(&chunks, &chunk, sizeof(chunk));
        if (!(chunk.place & IMAGE_IN_FILE))
            TRY(add_to_memory(out_pages, &chunk));
        else if (chunk.place - IMAGE_IN_FILE < file_bytes)
            TRY(io_pwrite_all(fd, chunk.bytes, sizeof(chunk.bytes), chunk.place - IMAGE_IN_FILE));
    }
    TRY(SYS(ftruncate(fd, (off_t)file_bytes)));
    return elf_file_open(out_file, take_fd(&fd));
}

int image_print_stacks(Cursor image, Buffer *out, Error *error)
{
    ImageHeader header;
    StoppedThread threads[THREADS_MAX];
    cursor_read(&image, &header, sizeof(header));
    if (header.thread_count > THREADS_MAX || header.file_bytes > FILE_MAX_BYTES)
        return -EBADMSG;
    cursor_read(&image, threads, header.thread_count * sizeof(*threads));
    TRY(cursor_status(&image));

    CLEANUP(elf_file_close) ElfFile file = {0};
    CLEANUP(free_pages) Map pages = {0};
    TRY(unpack(image, header.file_bytes, &file, &pages));
    StoppedProcess process = {&file,  header.load_bias, copy_from_pages,
                              &pages, threads,          header.thread_count};
    return stacks_print(&process, out, error);
}
