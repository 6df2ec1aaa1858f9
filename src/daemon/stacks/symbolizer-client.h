/*
 * Symbolization as the sampler sees it: sends the offsets that are queued for a name, a rule or
 * machine code to the symbolizers, and stores the answers in the OffsetTable.
 *
 * There are three symbolizers, each with a thread that waits on it. Samples are held up by rules,
 * so those must not queue behind the reading of a large debug file. Nor must what a runtime is
 * asked, as its process may soon end. That third symbolizer alone is given processes' data.
 */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/files.h"
#include "daemon/stacks/offset-table.h"
#include "daemon/symbolization/symbolizer.h"
#include "daemon/symbolization/unread-files.h"

typedef struct RequestQueue {
    Pool *pool;
    Symbolizer *symbolizer;
    unsigned requests; /* under way */
    bool answered;     /* set when names or rules arrive; the reader clears it */
} RequestQueue;

typedef struct SymbolizerClient {
    Files *files;
    RequestQueue names; /* and code */
    RequestQueue rules;
    RequestQueue runtimes; /* its lookups of names and rules count in those two */
    UnreadFiles unread;
} SymbolizerClient;

/* Answers arrive through `mailbox`. The client needs a deinit even if this fails. */
int symbolizer_client_init(SymbolizerClient *client, Files *files,
                           const TextList *debug_directories, Mailbox *mailbox);
void symbolizer_client_deinit(SymbolizerClient *client);

/*
 * These send the offsets queued in `table`, but for those whose file is not pinned yet. An offset
 * whose request fails can be queued again. With `quiet`, an answer does not wake the sampler.
 */
void symbolizer_client_ask_names(SymbolizerClient *client, OffsetTable *table, bool quiet);
void symbolizer_client_ask_rules(SymbolizerClient *client, OffsetTable *table, bool quiet);
void symbolizer_client_ask_code(SymbolizerClient *client, OffsetTable *table, bool quiet);

/* Sends those of the offsets queued for a name that a runtime is to name. It is cheap to call. */
void symbolizer_client_ask_scripts(SymbolizerClient *client, OffsetTable *table, bool quiet);

/* Tells all symbolizers to close a pinned file. It is a callback for files_sweep(). */
void symbolizer_client_forget(void *client, PinnedFile *pinned);
