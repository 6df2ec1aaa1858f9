/* A report that has been gathered, on standard output. */
#pragma once

#include "cli/verbs/report/gather.h"

/* Both return 0 or -ENOMEM. */
int report_print_text(const Report *report);
int report_print_json(const Report *report);
