#include "query/analysis/gate.h"

#include <math.h>

#define ROUNDING_PERCENT 1e-9 /* a rise of exactly the limit is not above it */

static bool is_above_limit(const Gate *gate, double percent)
{
    return percent > gate->limit_percent + ROUNDING_PERCENT;
}

/* A gate does not pass if stalls may hide what the rise lacks to be above the limit. */
static void check_stalls(Gate *gate, double percent)
{
    if (gate->verdict == GATE_PASSED && is_above_limit(gate, percent + gate->stalled_percent)) {
        gate->verdict = GATE_INCONCLUSIVE;
        gate->stalls_decide = true;
    }
}

void gate_add_row(Gate *gate, const Change *own)
{
    double percent = 100 * own->difference / gate->total_before;
    double noise_percent = 100 * own->noise / gate->total_before;
    gate->possible_percent = fmax(gate->possible_percent, percent + noise_percent);
    if (!own->real && percent > noise_percent - gate->stalled_percent)
        check_stalls(gate, percent); /* only the stalls keep it from being real */
    if (!own->real || percent <= gate->rise_percent)
        return;
    gate->rise_percent = percent;
    if (is_above_limit(gate, percent - gate->stalled_percent)) {
        gate->verdict = GATE_FAILED;
        gate->stalls_decide = false;
        gate->runs_needed = 0;
    } else {
        check_stalls(gate, percent);
    }
}

Gate gate_judge(double limit_percent, const NoiseModel *model, const RateSums total[SIDES],
                const size_t runs[SIDES])
{
    Change change = rate_compare(model, total);
    Gate gate = {.limit_percent = limit_percent,
                 .total_before = change.rates[BEFORE],
                 .total_percent = 100 * change.difference / change.rates[BEFORE],
                 .stalled_percent = 100 * model->stalled_rate / change.rates[BEFORE]};
    gate_add_row(&gate, &change);
    if (!change.real && is_above_limit(&gate, gate.total_percent - gate.stalled_percent)) {
        gate.verdict = GATE_INCONCLUSIVE;
        gate.runs_needed = rate_runs_needed(model, total, runs);
    }
    check_stalls(&gate, fmax(gate.total_percent, 0));
    return gate;
}

const char *gate_verdict_name(GateVerdict verdict)
{
    static const char *const names[] = {
        [GATE_PASSED] = "passed", [GATE_FAILED] = "failed", [GATE_INCONCLUSIVE] = "inconclusive"};
    return names[verdict];
}
