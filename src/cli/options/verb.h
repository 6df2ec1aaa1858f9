/* The verbs of the command line, and what they share. */
#pragma once

#include <getopt.h>

#include "common/base/error.h"

typedef struct Verb {
    const char *name;
    const char *summary; /* one line, for `perfsnap --help` */
    const char *help;    /* usage, options and examples, for `perfsnap VERB --help` */

    /*
     * Returns the exit status. `argv[0]` is the verb, and getopt is ready to start. A request for
     * help never arrives here, and `--socket` has been moved to PERFSNAP_SOCKET.
     */
    int (*run)(int argc, char **argv);

    /*
     * Only for a verb that runs a command: what it gives getopt_long(). They tell where the command
     * starts, from which on `-h` and `--socket` are the command's.
     */
    const char *letters;
    const struct option *options;
} Verb;

extern const Verb explain_verb, report_verb, annotate_verb, diff_verb, resources_verb;
extern const Verb snapshots_verb, validate_verb;
extern const Verb export_verb, push_verb, import_verb;
extern const Verb record_verb, top_verb, status_verb, snapshot_verb;
extern const Verb pause_verb, resume_verb, reload_verb, forget_verb;
extern const Verb events_verb, stat_verb, counters_verb, enable_verb, disable_verb;
extern const Verb symbolize_verb, doctor_verb;

/* As TRY(), for a step that prints its own errors: returns its exit status, unless it succeeded. */
#define TRY_STATUS(step)                                                                           \
    do {                                                                                           \
        int status_ = (step);                                                                      \
        if (status_ != EXIT_SUCCESS)                                                               \
            return status_;                                                                        \
    } while (0)

enum { EXIT_RESTART = 256 }; /* the verb has answered nothing, and wants to be run again */

/* Runs it from the first of its options. Mistyped ones are compared with those of its help. */
int verb_run(const Verb *verb, int argc, char **argv);

/* Prints the failure, if `code` is one, and returns the exit status. -ERESTART is EXIT_RESTART. */
int verb_exit_status(int code, const Error *error);

/* These print the message and where help is, and return EXIT_USAGE. */
int verb_usage_error(const char *verb, const char *format, ...) PRINTF(2, 3);

/* For what getopt_long() returned that the verb does not know. Start the short options with `:`. */
int verb_option_error(int option, char **argv);

/* Of `--name=value`, messages show only the name, as the value may be a secret. */
int verb_option_name_length(const char *word);

/* These print their own errors, and return an exit status. */

/* Reads the options of a verb that has only `--json`. */
int verb_take_json(int argc, char **argv, bool *out_json);

/* Reads `optarg` as the value of `--limit`. */
int verb_take_limit(char **argv, size_t *out);
