/* Takes the place of download.c in a build without libdebuginfod. */
#include "cli/verbs/symbolize/download.h"

int downloader_new(UNUSED Downloader **out, Error *error)
{
    return ERROR(error, -EOPNOTSUPP,
                 "--debuginfod needs libdebuginfod, and perfsnap was built without it; install its "
                 "development package, and build again with -Ddebuginfod=enabled");
}

void downloader_free(UNUSED Downloader *downloader)
{
}

int downloader_fetch(UNUSED Downloader *downloader, UNUSED const char *build_id)
{
    return -EOPNOTSUPP;
}
