#include "cli/setup/doctor.h"

const VerbGroup setup_verbs = {"Set-up", (const Verb *const[]){&doctor_verb, NULL}};
