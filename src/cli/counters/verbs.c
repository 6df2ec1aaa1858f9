#include "cli/counters/verbs.h"

const VerbGroup counter_verbs = {
    "Events and counters",
    (const Verb *const[]){&events_verb, &stat_verb, &counters_verb, &enable_verb, &disable_verb,
                          NULL},
};
