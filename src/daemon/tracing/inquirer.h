/*
 * Takes the sites that want a name, a rule or code to the symbolizers, and brings the answers back.
 *
 * There are two symbolizers, each with a thread that waits on it. Samples are held up by rules, so
 * those must not queue behind the reading of a large debug file.
 */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/naming/symbolizer.h"
#include "daemon/processes/files.h"
#include "daemon/tracing/sites.h"

typedef struct Lane {
    Pool *pool;
    Symbolizer *symbolizer;
    unsigned questions; /* under way */
    bool answered;      /* set as names or rules come, for the owner to clear */
} Lane;

typedef struct Inquirer {
    Files *files;
    Lane names; /* and code */
    Lane rules;
} Inquirer;

/* Answers arrive through `mailbox`. A failure leaves it fit for a deinit. */
int inquirer_init(Inquirer *inquirer, Files *files, const TextList *debug_directories,
                  Mailbox *mailbox);
void inquirer_deinit(Inquirer *inquirer);

/*
 * These empty one of the lists of `sites`, but for the files that are still being caught. A site
 * whose question fails can be wanted again. `quiet` answers wait for the next round.
 */
void inquirer_ask_names(Inquirer *inquirer, Sites *sites, bool quiet);
void inquirer_ask_rules(Inquirer *inquirer, Sites *sites, bool quiet);
void inquirer_ask_code(Inquirer *inquirer, Sites *sites, bool quiet);

/*
 * Has both symbolizers let go of a subject. It suits files_sweep(), with the inquirer as context.
 */
void inquirer_forget(void *inquirer, Subject *subject);
