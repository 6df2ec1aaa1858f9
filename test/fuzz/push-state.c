/* The file in which `perfsnap push` remembers what it has sent. */
#include <assert.h>

#include "cli/verbs/push/state.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(ledger_deinit) Ledger ledger = LEDGER_INIT;
    ledger_parse(&ledger, (const char *)data, size);

    assert(ledger.entries.count + ledger.damaged_lines <= ledger.lines);
    VEC_FOREACH (entry, &ledger.entries) {
        LedgerEntry found = ledger_get(&ledger, entry->key);
        assert(found.state <= ENTRY_DAMAGED);
        assert(found.state == entry->state && found.done == entry->done);
    }
    return 0;
}
