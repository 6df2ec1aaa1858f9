/* Finds the Debian package with a file's debug file, from dpkg's and apt's lists on the disk. */
#pragma once

#include <stdint.h>

typedef enum DebugPackageState {
    DEBUG_PACKAGE_NONE,        /* the file is of no package, or no debug package holds its build */
    DEBUG_PACKAGE_OTHER_BUILD, /* the installed file has another build ID */
    DEBUG_PACKAGE_AVAILABLE,
    DEBUG_PACKAGE_OUTDATED, /* apt has it, but no longer in the installed version */
    DEBUG_PACKAGE_UNLISTED, /* apt has none, so its name is the customary one */
} DebugPackageState;

enum { PACKAGE_TEXT_BYTES = 128 };

typedef struct DebugPackage {
    DebugPackageState state;
    char name[PACKAGE_TEXT_BYTES];
    char version[PACKAGE_TEXT_BYTES]; /* the installed one of the file's own package */
} DebugPackage;

/* What cannot be read counts as absent. `best` is set even if dpkg or apt fails to run. */
int packages_find_debug(const char *path, const char *build_id, DebugPackage *best);

/* A hash that changes with all that the search depends on. It is quick. */
uint64_t packages_search_key(const char *path, const char *build_id);
