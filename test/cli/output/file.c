#include "cli/output/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "support/unit.h"

static void write_text(const char *path, const char *text, bool commit)
{
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    OK(output_file_open(&file, path, 0600, NULL));
    OK(io_write_all(file.fd, text, strlen(text)));
    if (commit)
        OK(output_file_commit(&file, NULL));
}

static void expect_text(const char *path, const char *text)
{
    char line[16];
    OK(io_read_line(AT_FDCWD, path, line, sizeof(line)));
    ck_assert_str_eq(line, text);
}

START_TEST(a_file_is_replaced_whole_or_not_at_all)
{
    char folder[] = "/tmp/perfsnap-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    OK(chdir(folder));
    OK(symlink("file", "link"));

    write_text("link", "first", true);
    OK(chmod("file", 0640));
    write_text("link", "abandoned", false);
    expect_text("file", "first");
    write_text("link", "second", true);
    expect_text("file", "second");
    struct stat status;
    OK(stat("file", &status));
    ck_assert_uint_eq(status.st_mode & ACCESSPERMS, 0640);

    OK(unlink("link"));
    OK(unlink("file"));
    OK(rmdir(folder));
}
END_TEST

START_TEST(a_folder_is_refused)
{
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    ck_assert_int_eq(output_file_open(&file, ".", 0600, NULL), -EISDIR);
    ck_assert_int_eq(output_file_open(&file, "absent/file", 0600, NULL), -ENOENT);
}
END_TEST

UNIT_TESTS(a_file_is_replaced_whole_or_not_at_all, a_folder_is_refused)
