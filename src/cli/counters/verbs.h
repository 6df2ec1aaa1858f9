#pragma once

#include "cli/verb.h"

extern const Verb events_verb, stat_verb, counters_verb, enable_verb, disable_verb;
