#include "cli/daemon/verbs.h"

const VerbGroup daemon_verbs = {
    "Record, and run the daemon",
    (const Verb *const[]){&record_verb, &top_verb, &status_verb, &snapshot_verb, &pause_verb,
                          &resume_verb, &reload_verb, NULL},
};
