/* The file of disabled counters. What reads must read the same once it is written again. */
#include "daemon/counters/state.h"
#include "fuzz.h"

enum { CPUS = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(counter_table_deinit) CounterTable first = {0}, second = {0};
    CLEANUP(buffer_deinit) Buffer text = {0};
    if (counter_table_init(&first, CPUS) < 0 || counter_table_init(&second, CPUS) < 0)
        return 0;
    if (counter_state_parse(&first, (const char *)data, size, &(Error){0}) >= 0) {
        counter_state_format(&first, &text);
        if (counter_state_parse(&second, text.data, text.size, NULL) < 0)
            abort();
    }
    for (int cpu = 0; cpu < CPUS; cpu++)
        if (first.cpus[cpu].disabled != second.cpus[cpu].disabled)
            abort();
    return 0;
}
