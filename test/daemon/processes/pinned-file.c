#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/processes/files.h"
#include "daemon/processes/pinned-jit.h"
#include "support/unit.h"

/* A file that this process has mapped. */
typedef struct Mapped {
    char path[sizeof("/tmp/perfsnap-XXXXXX")];
    int fd;
    MmapEvent mapped;
} Mapped;

static void mapped_deinit(Mapped *file)
{
    unlink(file->path);
    closep(&file->fd);
}

static void mapped_init(Mapped *file)
{
    *file = (Mapped){.path = "/tmp/perfsnap-XXXXXX"};
    file->fd = OK(SYS(mkstemp(file->path)));
    OK(io_write_all(file->fd, "code", 4));
    struct stat status;
    OK(SYS(fstat(file->fd, &status)));
    uintptr_t start = (uintptr_t)mmap(NULL, 4, PROT_READ, MAP_PRIVATE, file->fd, 0);
    file->mapped = (MmapEvent){
        .key = {major(status.st_dev), minor(status.st_dev), status.st_ino, 0},
        .path = file->path,
        .pid = getpid(),
        .tid = getpid(),
        .start = start,
        .end = start + (uintptr_t)getpagesize(),
        .seen_ns = realtime_ns(),
    };
    while (clock_ns(CLOCK_REALTIME_COARSE) <= file->mapped.seen_ns)
        usleep(1000);
}

static void unmap(const Mapped *file)
{
    OK(SYS(munmap((void *)file->mapped.start, 4)));
}

static int try_to_open(const Mapped *file)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    return pinned_file_open_mapped(&pinned, &file->mapped);
}

START_TEST(only_the_inode_that_was_mapped_is_opened)
{
    CLEANUP(mapped_deinit) Mapped file;
    mapped_init(&file);
    unmap(&file);
    OK(try_to_open(&file));

    uint32_t generation[2] = {0};
    if (ioctl(file.fd, FS_IOC_GETVERSION, generation) == 0 && generation[0] != 0) {
        file.mapped.key.generation = generation[0];
        OK(try_to_open(&file));
        file.mapped.key.generation ^= 0x5a5a;
        ck_assert_int_eq(try_to_open(&file), -ENOENT);
    }
    file.mapped.key.generation = 0;
    file.mapped.key.inode++;
    ck_assert_int_eq(try_to_open(&file), -ENOENT);
}
END_TEST

START_TEST(a_file_written_since_it_was_seen_is_stale)
{
    CLEANUP(mapped_deinit) Mapped file;
    mapped_init(&file);
    OK(io_pwrite_all(file.fd, "more", 4, 0));
    ck_assert_int_eq(try_to_open(&file), -ESTALE);

    unmap(&file);
    OK(SYS(futimens(file.fd, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}})));
    ck_assert_int_eq(try_to_open(&file), -ESTALE);
}
END_TEST

START_TEST(a_chmod_is_harmless_only_under_a_mapping_that_was_there_all_along)
{
    CLEANUP(mapped_deinit) Mapped file;
    mapped_init(&file);
    OK(SYS(fchmod(file.fd, 0700)));
    OK(try_to_open(&file));
    file.mapped.mapped_later = true;
    ck_assert_int_eq(try_to_open(&file), -ESTALE);
}
END_TEST

START_TEST(a_write_just_after_the_open_outdates_the_file_for_later_mappings)
{
    CLEANUP(mapped_deinit) Mapped mapped;
    mapped_init(&mapped);
    CLEANUP(files_deinit) Files files = {.max_bytes = MIB, .now_ns = 2};
    File *file = files_get_mapped(&files, &mapped.mapped.key, mapped.path, 1);
    files_want(&files, file, (MappingRef){.since_ns = 1});
    PinnedFile *pinned;
    OK(pinned_file_open_mapped(&pinned, &mapped.mapped));
    OK(io_pwrite_all(mapped.fd, "more", 4, 0));
    ck_assert_ptr_eq(files_get_mapped(&files, &mapped.mapped.key, mapped.path, 3), file);
    files_set_opened(&files, file, pinned, 0);
    ck_assert_uint_eq(file->outdated_ns, 2);
}
END_TEST

START_TEST(deletion_is_the_one_change_that_is_none)
{
    CLEANUP(mapped_deinit) Mapped file;
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    mapped_init(&file);
    OK(pinned_file_open_mapped(&pinned, &file.mapped));
    ck_assert(!pinned_file_has_changed(pinned));
    OK(SYS(fchmod(file.fd, 0700)));
    ck_assert(pinned_file_has_changed(pinned));
    OK(SYS(unlink(file.path)));
    ck_assert(!pinned_file_has_changed(pinned));
    OK(io_pwrite_all(file.fd, "more", 4, 0));
    ck_assert(pinned_file_has_changed(pinned));
}
END_TEST

static unsigned count_descriptors(void)
{
    unsigned count = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

START_TEST(jit_code_takes_room_for_the_descriptors_that_it_holds)
{
    CLEANUP(files_deinit) Files files = {0};
    File *file = files_add(&files, FILE_JIT, "[jit]", 0);
    files_want(&files, file, (MappingRef){.pid = getpid()});
    ck_assert_uint_eq(files.open_count * PINNED_FILE_DESCRIPTORS, PINNED_JIT_DESCRIPTORS);

    unsigned held_before = count_descriptors();
    PinnedFile *pinned;
    OK(pinned_file_open_jit(&pinned, &(JitProcess){.pid = getpid()}));
    files_set_opened(&files, file, pinned, 0);
    unsigned held = count_descriptors() - held_before;
    ck_assert_uint_gt(held, PINNED_FILE_DESCRIPTORS);
    ck_assert_uint_eq(pinned_file_count_descriptors(pinned), held);
    ck_assert_uint_eq(files.open_count, (held + 1) / PINNED_FILE_DESCRIPTORS);
}
END_TEST

UNIT_TESTS(only_the_inode_that_was_mapped_is_opened, a_file_written_since_it_was_seen_is_stale,
           a_chmod_is_harmless_only_under_a_mapping_that_was_there_all_along,
           a_write_just_after_the_open_outdates_the_file_for_later_mappings,
           deletion_is_the_one_change_that_is_none,
           jit_code_takes_room_for_the_descriptors_that_it_holds)
