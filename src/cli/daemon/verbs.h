/* The verbs of this folder. */
#pragma once

#include "cli/verb.h"

extern const Verb record_verb, top_verb, status_verb, snapshot_verb;
extern const Verb pause_verb, resume_verb, reload_verb;
