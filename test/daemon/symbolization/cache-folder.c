#include "daemon/symbolization/cache-folder.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/disk.h"
#include "daemon/processes/pinned-file.h"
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
    place.subject = &program;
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

UNIT_TESTS(records_reach_no_other_author, only_a_name_of_digits_in_a_folder_of_ours_is_taken,
           the_kernels_table_is_for_one_boot_and_for_the_kernel_alone,
           pruning_takes_the_least_recently_used)
