#include "daemon/symbolization/cache-folder.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/disk.h"
#include "daemon/processes/pinned-file.h"
#include "daemon/symbolization/file-broker.h"
#include "support/unit.h"

static const FileIdentity program = {.kind = PINNED_ELF};

typedef struct Folder {
    char path[sizeof("/tmp/perfsnap-cache-XXXXXX")];
} Folder;

static Folder make_folder(void)
{
    Folder folder = {"/tmp/perfsnap-cache-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(folder.path));
    return folder;
}

static void remove_folder(Folder *folder)
{
    OK(cache_folder_prune(folder->path, 0));
    OK(SYS(rmdir(folder->path)));
}

static int try_open(CachePlace place)
{
    return SYS(close(TRY(cache_folder_open(&place))));
}

START_TEST(records_reach_no_other_author)
{
    CLEANUP(remove_folder) Folder folder = make_folder();
    CachePlace place = {folder.path, 1000, &program, "0123456789abcdef"};
    OK(cache_folder_append(&place, false, "x", 1));
    OK(try_open(place));
    place.author = AUTHOR_ROOT;
    ck_assert_int_eq(try_open(place), -ENOENT);
    place.author = author_merge(AUTHOR_IMAGE, 1000);
    ck_assert_int_eq(try_open(place), -EACCES);
    place.author = AUTHOR_UNKNOWN;
    ck_assert_int_eq(cache_folder_append(&place, false, "x", 1), -EACCES);
}
END_TEST

START_TEST(only_a_name_of_digits_in_a_folder_of_ours_is_taken)
{
    CLEANUP(remove_folder) Folder folder = make_folder();
    static const char *const names[] = {"", "0123", "../3456789abcdef", "0123456789abcdef/"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        ck_assert_int_eq(try_open((CachePlace){folder.path, 0, &program, names[i]}), -EACCES);
    OK(SYS(chmod(folder.path, 0777)));
    ck_assert_int_eq(try_open((CachePlace){folder.path, 0, &program, "0123456789abcdef"}), -EACCES);
    OK(SYS(chmod(folder.path, 0700)));
}
END_TEST

START_TEST(the_kernels_table_is_for_one_boot_and_for_the_kernel_alone)
{
    CLEANUP(remove_folder) Folder folder = make_folder();
    FileIdentity kernel = {.kind = PINNED_KERNEL, .fingerprint = kernel_fingerprint()};
    CachePlace place = {folder.path, AUTHOR_ROOT, &kernel, "0123456789abcdef"};
    if (kernel.fingerprint != 0) /* a build's chroot may have no /sys */
        OK(cache_folder_append(&place, false, "x", 1));
    kernel.fingerprint += 2;
    ck_assert_int_eq(try_open(place), -ESTALE);
    place.pinned = &program;
    ck_assert_int_eq(try_open(place), -ENOENT);
}
END_TEST

START_TEST(pruning_takes_the_least_recently_used)
{
    CLEANUP(remove_folder) Folder folder = make_folder();
    CachePlace old = {folder.path, 1, &program, "0123456789abcdef"}, recent = old;
    recent.author = 2;
    OK(cache_folder_append(&recent, false, "12345678", 8));
    OK(cache_folder_append(&old, false, "12345678", 8));
    AUTO_CLOSE int fd = OK(cache_folder_open(&old));
    struct timespec earlier = {.tv_sec = time(NULL) - 3600};
    OK(SYS(futimens(fd, (struct timespec[]){earlier, earlier})));
    OK(cache_folder_prune(folder.path, 15));
    ck_assert_int_eq(try_open(old), -ENOENT);
    OK(try_open(recent));
}
END_TEST

START_TEST(a_large_batch_leaves_the_folder_within_its_bound)
{
    CLEANUP(remove_folder) Folder folder = make_folder();
    const size_t batch_bytes = 9 * MIB;
    AUTO_CLOSE int folder_fd = OK(SYS(open(folder.path, O_PATH)));
    AUTO_CLOSE int old = OK(SYS(openat(folder_fd, "old.tables", O_WRONLY | O_CREAT, 0600)));
    OK(SYS(ftruncate(old, CACHE_MAX_BYTES - batch_bytes + 1)));
    struct timespec earlier = {.tv_sec = time(NULL) - 3600};
    OK(SYS(futimens(old, (struct timespec[]){earlier, earlier})));

    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    OK(pinned_file_new(&pinned, PINNED_ELF, "/app"));
    CLEANUP(file_broker_deinit) FileBroker broker = {.cache_folder = strdup(folder.path)};
    CLEANUP(buffer_deinit) Buffer body = {0};
    message_put_text(&body, "0123456789abcdef");
    buffer_put_number(&body, false);
    memset(buffer_extend(&body, batch_bytes), 0, batch_bytes);
    OK(file_broker_store(&broker, pinned, AUTHOR_ROOT, &body));
    OK(try_open((CachePlace){folder.path, AUTHOR_ROOT, &program, "0123456789abcdef"}));
    ck_assert_int_eq(SYS(faccessat(folder_fd, "old.tables", F_OK, 0)), -ENOENT);
}
END_TEST

UNIT_TESTS(a_large_batch_leaves_the_folder_within_its_bound, records_reach_no_other_author,
           only_a_name_of_digits_in_a_folder_of_ours_is_taken,
           the_kernels_table_is_for_one_boot_and_for_the_kernel_alone,
           pruning_takes_the_least_recently_used)
