/*
 * The XML reader. Whatever it reads can be filtered, merged and written to a document that reads
 * again with its sums whole.
 */
#include "fuzz.h"
#include "memory-file.h"
#include "use-profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memory_file(data, size);
    CLEANUP(profile_deinit) Profile profile = {0};
    if (xml_read(fd, &profile, NULL) < 0)
        return 0;
    write_and_check(&profile);
    check_selection(&profile);

    CLEANUP(profile_deinit) Profile checked = {0};
    xml_read_checking_sums(rewound(fd), &checked, NULL);
    return 0;
}
