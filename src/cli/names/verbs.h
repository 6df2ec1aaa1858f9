#pragma once

#include "cli/verb.h"

extern const Verb symbolize_verb;
