#include "cli/verbs/symbolize/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <string.h>

struct Downloader {
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_end) *end;
};

int downloader_new(Downloader **out, Error *error)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[strspn(urls, " ")])
        return ERROR(error, -EINVAL,
                     "no debuginfod server is named; set DEBUGINFOD_URLS, or use --debuginfod=URL");

    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!library)
        return ERROR(error, -ENOENT,
                     "cannot load " DEBUGINFOD_SONAME
                     "; install elfutils' debuginfod client (libdebuginfod1 on Debian)");
    AUTO_FREE Downloader *downloader = TRY_ALLOC(calloc(1, sizeof(*downloader)));
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    downloader->find = dlsym(library, "debuginfod_find_debuginfo");
    downloader->end = dlsym(library, "debuginfod_end");
    downloader->client = begin && downloader->find && downloader->end ? begin() : NULL;
    if (!downloader->client)
        return ERROR(error, -EIO, "cannot start the debuginfod client");
    *out = TAKE(downloader);
    return 0;
}

void downloader_free(Downloader *downloader)
{
    downloader->end(downloader->client);
    free(downloader);
}

int downloader_fetch(Downloader *downloader, const char *build_id)
{
    return downloader->find(downloader->client, (const unsigned char *)build_id, 0, NULL);
}
