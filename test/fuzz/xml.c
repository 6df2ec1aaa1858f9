/*
 * The XML reader. Whatever the scanner accepts, libxml2 must read alike; and whatever is read must
 * be filtered, merged and written to a document that reads again with its sums whole.
 */
#include <assert.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "export/xml/building/builder.h"
#include "export/xml/parsing/sax.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"
#include "fuzz.h"
#include "memory-file.h"
#include "query/selection/filter.h"
#include "query/selection/merge.h"

static int rewound(int fd)
{
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static int read_with_libxml(int fd, Thoroughness thoroughness, Profile *profile)
{
    CLEANUP(input_deinit) Input input = {0};
    TRY(input_init(&input, rewound(fd), NULL));
    CLEANUP(builder_deinit) Builder builder;
    builder_init(&builder, profile, thoroughness);
    TagHandler handler = builder_handler(&builder);
    TRY(sax_parse(&input, &handler, false, NULL));
    return builder_finish(&builder, NULL);
}

static void write_and_check(const Profile *profile, Buffer *text)
{
    AUTO_CLOSE int fd = memfd_create("written", MFD_CLOEXEC);
    CLEANUP(profile_deinit) Profile again = {0};
    if (xml_write(profile, fd, XML_PLAIN, NULL) < 0 ||
        read_with_libxml(fd, READ_AND_AUDIT, &again) < 0 ||
        io_read_to_end(rewound(fd), SIZE_MAX, text) < 0)
        abort();
}

static void check_selection(Profile *profile)
{
    Selection selection = {.since_ns = profile->start_ns + 2 * NS_PER_S, .without_idle = true};
    if (filter_apply(&selection, profile, &(FilterCounts){0}) <= 0)
        return;
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &merged};
    CLEANUP(buffer_deinit) Buffer text = {0};
    if (merge_add(&merge, profile) == 0)
        write_and_check(&merged, &text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memory_file(data, size);
    CLEANUP(profile_deinit) Profile quick = {0};
    if (xml_read(fd, &quick, NULL) < 0)
        return 0;

    CLEANUP(profile_deinit) Profile slow = {0};
    if (read_with_libxml(fd, READ_PROFILE, &slow) < 0)
        abort();
    CLEANUP(buffer_deinit) Buffer quick_text = {0};
    CLEANUP(buffer_deinit) Buffer slow_text = {0};
    write_and_check(&quick, &quick_text);
    write_and_check(&slow, &slow_text);
    assert(text_equal(quick_text.data, slow_text.data));
    check_selection(&quick);

    CLEANUP(profile_deinit) Profile audited = {0};
    read_with_libxml(fd, READ_AND_AUDIT, &audited);
    return 0;
}
