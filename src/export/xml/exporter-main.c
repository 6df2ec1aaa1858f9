/*
 * perfsnap-exporter: turns the spool on standard input into XML on standard output, and with
 * --columns also into the history's columns on descriptor 3. With --from-snapshot it turns XML into
 * columns, and with --end-of-snapshot into the time at which it ends, as a uint64_t.
 */
#include <libxml/parser.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/spool/spool.h"
#include "common/worker/sandbox.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"
#include "history/encoding/blob.h"

enum {
    EXIT_UNUSABLE = 3, /* the input can never be read, so the daemon does not try again */
    COLUMNS_FD = 3,
    BACKGROUND_NICE = 10, /* a tenth of a busy CPU; with less, new windows would wait behind it */
};

/* Far more than a spool needs, as the daemon's own memory cap bounds its size. */
#define MEMORY_MAX_BYTES (4096 * MIB)

/* A larger array grows with no copy, and leaves no hole. Unless it is set, glibc raises it. */
#define MMAP_THRESHOLD_BYTES (128 * KIB)

typedef struct Options {
    bool gzip, columns, from_snapshot, end_of_snapshot;
} Options;

static int sync_output(Error *error)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && fsync(STDOUT_FILENO) < 0)
        return ERROR(error, negative_errno(), "cannot sync the XML: %m");
    return 0;
}

static int fail(int status, int code, const Error *error)
{
    log_error(code, "%s", error_text(error, code));
    return status;
}

static int fail_on_input(int code, const Error *error)
{
    bool unusable =
        code == -EBADMSG || code == -ENODATA || code == -EPROTONOSUPPORT || code == -EFBIG;
    return fail(unusable ? EXIT_UNUSABLE : EXIT_FAILURE, code, error);
}

static int write_columns(const Profile *profile, int fd)
{
    CLEANUP(buffer_deinit) Buffer columns = {0};
    TRY(blob_encode(profile, &columns));
    return io_write_all(fd, columns.data, columns.size);
}

/* They serve only to add to the profile, and would be a part of the peak. */
static void free_large_indexes(Profile *profile)
{
    index_deinit(&profile->catalog.strings.index);
    index_deinit(&profile->catalog.symbol_index);
    index_deinit(&profile->catalog.location_index);
    index_deinit(&profile->stack_index);
    index_deinit(&profile->entry_index);
}

static int export_spool(const Options *options, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    int r = spool_load(STDIN_FILENO, &profile, error);
    if (r < 0)
        return fail_on_input(r, error);
    free_large_indexes(&profile);

    r = xml_write(&profile, STDOUT_FILENO, options->gzip ? COMPRESSION_GZIP : COMPRESSION_NONE,
                  error);
    if (r >= 0)
        r = sync_output(error);
    if (r < 0)
        return fail(EXIT_FAILURE, r, error);

    /* Without them the window enters the history by way of its snapshot, which tells any fault. */
    if (options->columns)
        (void)write_columns(&profile, COLUMNS_FD);
    return EXIT_SUCCESS;
}

static int encode_snapshot(Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    int r = xml_read(STDIN_FILENO, &profile, error);
    if (r >= 0)
        r = write_columns(&profile, STDOUT_FILENO);
    return r < 0 ? fail_on_input(r, error) : EXIT_SUCCESS;
}

static int write_snapshot_end(Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    int r = xml_read_header(STDIN_FILENO, &profile, error);
    if (r >= 0)
        r = io_write_all(STDOUT_FILENO, &profile.end_ns, sizeof(profile.end_ns));
    return r < 0 ? fail_on_input(r, error) : EXIT_SUCCESS;
}

static int parse_options(char **words, Options *out)
{
    for (; *words; words++) {
        if (text_equal(*words, "--gzip"))
            out->gzip = true;
        else if (text_equal(*words, "--columns"))
            out->columns = true;
        else if (text_equal(*words, "--from-snapshot"))
            out->from_snapshot = true;
        else if (text_equal(*words, "--end-of-snapshot"))
            out->end_of_snapshot = true;
        else
            return -EINVAL;
    }
    return 0;
}

int main(int argc, char **argv)
{
    Options options = {0};
    if (argc < 1 || parse_options(argv + 1, &options) < 0) {
        log_error(0, "perfsnapd runs this program, as: perfsnap-exporter [--gzip] <SPOOL >XML");
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    tzset();
    xmlInitParser();
    if (options.from_snapshot)
        setpriority(PRIO_PROCESS, 0, BACKGROUND_NICE);

    Error error = {0};
    int r = sandbox_enter(MEMORY_MAX_BYTES, &error);
    if (r < 0)
        return fail(EXIT_FAILURE, r, &error);
    if (options.end_of_snapshot)
        return write_snapshot_end(&error);
    return options.from_snapshot ? encode_snapshot(&error) : export_spool(&options, &error);
}
