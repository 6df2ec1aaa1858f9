/* The file in which `perfsnap push` remembers what it has sent. */
#include <assert.h>

#include "cli/verbs/push/state.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(push_state_deinit) PushState state = PUSH_STATE_INIT;
    push_state_parse(&state, (const char *)data, size);

    assert(state.records.count + state.damaged_lines <= state.lines);
    VEC_FOREACH (record, &state.records) {
        PushRecord found = push_state_get(&state, record->key);
        assert(found.status <= PUSH_DAMAGED);
        assert(found.status == record->status && found.done == record->done);
    }
    return 0;
}
