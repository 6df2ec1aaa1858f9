/*
 * Symbolization as the sampler sees it: sends the offsets that are queued for a name, a rule or
 * machine code to the symbolizers, and stores the answers in the OffsetTable.
 *
 * Each symbolizer has a thread that waits on it, and both start when first needed. Samples are held
 * up by rules, so those must not queue behind the reading of a large debug file. Nor must what a
 * runtime is asked, as its process may soon end. Only the symbolizers of runtimes are given
 * processes' data, and root's processes have their own, which no other user's process can take over
 * or hold up.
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
    JobQueue unsent;   /* the batch that is being put together */
    unsigned requests; /* under way */
    bool answered;     /* set when rules or a file's names arrive; the reader clears it */
} RequestQueue;

typedef struct SymbolizerClient {
    Files *files;
    RequestQueue names; /* and code */
    RequestQueue rules;
    RequestQueue root_runtimes, user_runtimes; /* their lookups count in the two above */
    UnreadFiles unread;
    Pool *closers;
    JobQueue unsent_closes;
    bool without_lines;    /* names are asked for without DWARF, which is most of their cost */
    uint64_t postponed_ns; /* when names were last left for later, or 0 */
} SymbolizerClient;

/* Answers arrive through `mailbox`. The client needs a deinit even if this fails. */
int symbolizer_client_init(SymbolizerClient *client, Files *files,
                           const TextList *debug_directories, Mailbox *mailbox);
void symbolizer_client_deinit(SymbolizerClient *client);

/* The queue for the runtime of a process, by its pinned scripts. */
RequestQueue *symbolizer_client_runtime_queue(SymbolizerClient *client, const PinnedFile *scripts);

/*
 * These send the offsets queued in `table`, but for those whose file is not pinned yet. An offset
 * whose request fails can be queued again. With `quiet`, an answer does not wake the sampler.
 */
void symbolizer_client_ask_names(SymbolizerClient *client, OffsetTable *table, bool quiet);
void symbolizer_client_ask_rules(SymbolizerClient *client, OffsetTable *table, bool quiet);
void symbolizer_client_ask_code(SymbolizerClient *client, OffsetTable *table, bool quiet);

/*
 * Quietly asks for the names that might not be there later. Those of the kernel, and of old files
 * that have been mapped for a while, stay queued: many at once cost little more than a few.
 */
void symbolizer_client_ask_urgent_names(SymbolizerClient *client, OffsetTable *table);

/* Sends those of the offsets queued for a name that a runtime is to name. It is cheap to call. */
void symbolizer_client_ask_scripts(SymbolizerClient *client, OffsetTable *table, bool quiet);

/* Runs files_sweep(), and tells the symbolizers to close the files that it lets go. */
void symbolizer_client_sweep_files(SymbolizerClient *client);

/* Closes the files that every symbolizer has let go, on another thread. Call it each round. */
void symbolizer_client_close_files(SymbolizerClient *client);
