#include "cli/verb.h"

const VerbGroup convert_verbs = {"Take snapshots elsewhere", (const Verb *const[]){NULL}};
