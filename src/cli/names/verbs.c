#include "cli/names/verbs.h"

const VerbGroup names_verbs = {"Names", (const Verb *const[]){&symbolize_verb, NULL}};
