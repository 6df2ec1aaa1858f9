/* The daemon's reply to `status`, as text or JSON. */
#pragma once

#include "cli/daemon/client.h"
#include "cli/output/warnings.h"

/* Both return 0 or a negative errno. */
int status_print_text(const Reply *reply, const Warnings *warnings);
int status_print_json(const Reply *reply, const Warnings *warnings);

/* For a data line about a module without names. */
static inline Advice status_advise(const Words *row)
{
    UnnamedModule module = {
        .name = words_text(row, "unnamed"), .build_id = words_text(row, "build_id"), .program = ""};
    Advice advice = {0};
    advice_for_module(&module, &advice);
    return advice;
}
