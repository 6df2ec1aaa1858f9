#include "cli/verb.h"

const VerbGroup counter_verbs = {"Events and counters", (const Verb *const[]){NULL}};
