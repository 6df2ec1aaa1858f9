#pragma once

#include "cli/verb.h"

extern const Verb export_verb, push_verb;
