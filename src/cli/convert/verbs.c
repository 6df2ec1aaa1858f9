#include "cli/convert/verbs.h"

const VerbGroup convert_verbs = {"Take snapshots elsewhere",
                                 (const Verb *const[]){&export_verb, &push_verb, NULL}};
