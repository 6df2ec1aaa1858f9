#include "cli/verb.h"

const VerbGroup names_verbs = {"Names", (const Verb *const[]){NULL}};
