#include "cli/verb.h"

const VerbGroup query_verbs = {"Ask the snapshots", (const Verb *const[]){NULL}};
