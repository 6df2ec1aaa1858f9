/* What a verb of the command line is. */
#pragma once

#include "common/base/macro.h"

typedef struct Verb {
    const char *name;
    const char *summary; /* one line, for `perfsnap --help` */
    const char *help;    /* usage, options and examples, for `perfsnap VERB --help` */

    /*
     * Returns the exit status. `argv[0]` is the verb, and getopt is ready to start. A request for
     * help never arrives here, and `--socket` has been moved to PERFSNAP_SOCKET.
     */
    int (*run)(int argc, char **argv);
} Verb;

typedef struct VerbGroup {
    const char *title;
    const Verb *const *verbs; /* ends with NULL */
} VerbGroup;

/* One for each folder of verbs. */
extern const VerbGroup daemon_verbs, query_verbs, convert_verbs, counter_verbs, names_verbs,
    setup_verbs;

/* These print the complaint and where help is, and return EXIT_USAGE. */
int verb_usage_error(const char *verb, const char *format, ...) PRINTF(2, 3);

/* For what getopt_long() returned that the verb does not know. Start the short options with `:`. */
int verb_option_error(int option, char **argv);
