#include "cli/verb.h"

const VerbGroup daemon_verbs = {"Record, and run the daemon", (const Verb *const[]){NULL}};
