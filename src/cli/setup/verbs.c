#include "cli/verb.h"

const VerbGroup setup_verbs = {"Set-up", (const Verb *const[]){NULL}};
