/*
 * Symbolization as the sampler sees it: sends the offsets that are queued for a name, a rule or
 * machine code to the symbolizers, and stores the answers in the OffsetTable.
 *
 * There are two symbolizers, each with a thread that waits on it. Samples are held up by rules, so
 * those must not queue behind the reading of a large debug file.
 */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/files.h"
#include "daemon/stacks/offset-table.h"
#include "daemon/symbolization/symbolizer.h"

typedef struct RequestQueue {
    Pool *pool;
    Symbolizer *symbolizer;
    unsigned requests; /* under way */
    bool answered;     /* set as names or rules come, for the owner to clear */
} RequestQueue;

typedef struct SymbolizerClient {
    Files *files;
    RequestQueue names; /* and code */
    RequestQueue rules;
} SymbolizerClient;

/* Answers arrive through `mailbox`. A failure leaves it fit for a deinit. */
int symbolizer_client_init(SymbolizerClient *client, Files *files,
                           const TextList *debug_directories, Mailbox *mailbox);
void symbolizer_client_deinit(SymbolizerClient *client);

/*
 * These send one of the queues of `table`, except for the files that are still being opened. An
 * offset whose request fails can be wanted again. `quiet` answers wait for the next round.
 */
void symbolizer_client_ask_names(SymbolizerClient *client, OffsetTable *table, bool quiet);
void symbolizer_client_ask_rules(SymbolizerClient *client, OffsetTable *table, bool quiet);
void symbolizer_client_ask_code(SymbolizerClient *client, OffsetTable *table, bool quiet);

/*
 * Has both symbolizers let go of a pinned file. It suits files_sweep(), with the inquirer as
 * context.
 */
void symbolizer_client_forget(void *client, PinnedFile *pinned);
