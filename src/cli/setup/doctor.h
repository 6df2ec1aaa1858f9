#pragma once

#include "cli/verb.h"

extern const Verb doctor_verb;
