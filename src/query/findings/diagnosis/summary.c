#include "query/findings/diagnosis/summary.h"

#include <math.h>
#include <stdio.h>

#include "common/base/cgroup-pattern.h"
#include "common/base/units.h"
#include "query/findings/series/thresholds.h"

#define LIMIT_CHANGE_SHARE 0.1
#define HEAVY_IO_BYTES_PER_SECOND (5.0 * MIB)

enum { EFFECTS_SAID = 2 };

static const char *text_of(const Diagnosis *diagnosis, StringId id)
{
    return series_text(diagnosis->set, id);
}

/* `0.25`, `2.5` or `25`. */
static UnitText number_text(double value)
{
    UnitText out;
    int decimals = value >= 9.95 || value < 0.005 ? 0 : value >= 0.995 ? 1 : 2;
    snprintf(out.text, sizeof(out.text), "%.*f", decimals, MAX(value, 0));
    return out;
}

static UnitText rate_text(const Anomaly *anomaly, double rate)
{
    UnitText out;
    if (anomaly_is(anomaly, MEASURE_RESIDENT) || anomaly_is(anomaly, MEASURE_CGROUP_MEMORY))
        return units_format_size((uint64_t)rate);
    if (!anomaly_is(anomaly, MEASURE_THROTTLED) && !anomaly_is(anomaly, MEASURE_MEMORY_PRESSURE))
        return number_text(rate);
    snprintf(out.text, sizeof(out.text), "%.0f%%", MIN(100 * rate, 100));
    return out;
}

static bool is_at_sentence_start(const Buffer *out)
{
    const char *text = buffer_text(out);
    size_t length = strlen(text);
    return length < 2 || strcmp(text + length - 2, ". ") == 0;
}

/* The last name of a path says enough, but not inside a container, where many are alike. */
static const char *unit_of(const Diagnosis *diagnosis, StringId cgroup)
{
    const char *path = text_of(diagnosis, cgroup);
    return *cgroup_short_name(path).text ? cgroup_names_get(&diagnosis->set->cgroup_names, path)
                                         : basename(path);
}

/* `nginx in web.service`, or what there is of that. */
static void say_who(const Diagnosis *diagnosis, StringId program, StringId cgroup, Buffer *out)
{
    const char *unit = unit_of(diagnosis, cgroup);
    if (program)
        buffer_printf(out, "%s%s%s", text_of(diagnosis, program), *unit ? " in " : "", unit);
    else if (*unit)
        buffer_append_text(out, unit);
    else
        buffer_printf(out, "%s %s", is_at_sentence_start(out) ? "The" : "the",
                      cgroup ? "root cgroup" : "machine");
}

static const char *wait_phrase(WaitKind wait)
{
    static const char *const phrases[WAIT_KINDS] = {
        [WAIT_CPU] = "waiting for a CPU",     [WAIT_LOCK] = "waiting for a lock",
        [WAIT_DISK] = "waiting for the disk", [WAIT_NETWORK] = "waiting for the network",
        [WAIT_PIPE] = "waiting on a pipe",    [WAIT_CHILD] = "waiting for a child process",
        [WAIT_SLEEP] = "in a sleep"};
    return phrases[wait] ?: "stopped, or in a wait of no known kind";
}

/* The quota in the middle of a span. Where it was changed, the span's mean was never in force. */
static double quota_in(const Diagnosis *diagnosis, const Anomaly *anomaly, Span span)
{
    uint64_t middle_ns = span.start_ns + span_duration_ns(span) / 2;
    SeriesKey key = {MEASURE_CPU_LIMIT, anomaly->key.host, .cgroup = anomaly->key.cgroup};
    return series_rate(diagnosis->set, key, (Span){middle_ns, middle_ns + NS_PER_S}, STEP_DAY);
}

static void say_state(const Diagnosis *diagnosis, const Anomaly *anomaly, Buffer *out)
{
    UnitText rate = rate_text(anomaly, anomaly->during);
    switch (anomaly->key.measure) {
    case MEASURE_STARTS:
        return buffer_printf(out, " started at least %s processes a second", rate.text);
    case MEASURE_WAITING:
        return buffer_printf(out, " had %s threads %s", rate.text, wait_phrase(anomaly->key.wait));
    case MEASURE_THROTTLED:
        return buffer_printf(
            out, " was throttled by its CPU quota of %s cores in %s of its periods",
            number_text(quota_in(diagnosis, anomaly, anomaly->high)).text, rate.text);
    case MEASURE_STEAL:
        return buffer_printf(out, " had %s cores stolen by its hypervisor", rate.text);
    case MEASURE_RESIDENT:
    case MEASURE_CGROUP_MEMORY:
        return buffer_printf(out, " held %s of memory", rate.text);
    case MEASURE_MEMORY_PRESSURE:
        return buffer_printf(out, " was stalled for memory %s of the time", rate.text);
    default:
        return buffer_printf(out, " used %s cores", rate.text);
    }
}

static void say_comparison(const Anomaly *anomaly, Buffer *out)
{
    UnitText before = rate_text(anomaly, anomaly->before);
    if (anomaly_is(anomaly, MEASURE_RESIDENT) && anomaly->before < MIB)
        snprintf(before.text, sizeof(before.text), "next to none");
    if (anomaly->shape == SHAPE_CONSTANT)
        buffer_append_text(out, ", all through the span");
    else if (anomaly->shape == SHAPE_ENDING)
        buffer_printf(out, " from the span's start, against %s later", before.text);
    else if (anomaly->shape == SHAPE_DRIFT)
        buffer_printf(out, ", after a steady rise from %s", before.text);
    else
        buffer_printf(out, ", up from %s", before.text);
}

static void say_kills(const Diagnosis *diagnosis, Buffer *out)
{
    double kills = diagnosis_kills(diagnosis);
    buffer_printf(out, "%.0f process%s killed for lack of memory", kills, kills == 1 ? "" : "es");
}

static void say_change(const Diagnosis *diagnosis, Buffer *out)
{
    const Anomaly *cause = diagnosis->cause;
    if (anomaly_is(cause, MEASURE_STARTS) && !cause->key.name)
        buffer_append_text(out, "An unknown parent");
    else
        say_who(diagnosis, cause->key.name, cause->key.cgroup, out);
    if (diagnosis->names_hosts)
        buffer_printf(out, " on %s", text_of(diagnosis, cause->key.host));
    if (anomaly_is(cause, MEASURE_OOM_KILLS)) {
        buffer_append_text(out, " had ");
        say_kills(diagnosis, out);
    } else {
        say_state(diagnosis, cause, out);
        say_comparison(cause, out);
    }
    buffer_append_byte(out, '.');
}

static void say_recurrence(const Diagnosis *diagnosis, Buffer *out)
{
    const Incident *incident = diagnosis->incident;
    const SpanList *times = &incident->occurrences;
    if (times->count < 2)
        return;
    uint64_t each_s = (span_list_duration_ns(times) / times->count + NS_PER_S / 2) / NS_PER_S;
    uint64_t unit_ns = incident->period_ns >= 10 * NS_PER_MINUTE ? NS_PER_MINUTE : NS_PER_S;
    if (incident->period_ns > 0)
        buffer_printf(
            out, " It recurs on a schedule, every %s: %zu times",
            units_format_span((incident->period_ns + unit_ns / 2) / unit_ns * unit_ns).text,
            times->count);
    else
        buffer_printf(out, " It happened %zu times", times->count);
    /* A step's busiest second tells when a spike was, but not how long it lasted. */
    if (each_s > 1)
        buffer_printf(out, ", for about %s each", units_format_span(each_s * NS_PER_S).text);
    buffer_append_byte(out, '.');
}

/* Where the rise is */

/* The length of a name without the parameters and qualifiers that end it in C++. */
static size_t length_without_parameters(const char *name)
{
    const char *at = strrchr(name, ')');
    if (!at || at[1 + strspn(at + 1, " &abcdefghijklmnopqrstuvwxyz")])
        return strlen(name);
    for (int depth = 1; depth > 0 && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    size_t length = (size_t)(at - name), word = strlen("operator");
    bool is_call_operator = length >= word && strcmp(at - word, "operator()") == 0;
    return length == 0 || at[-1] == ' ' || is_call_operator ? strlen(name) : length;
}

static void say_name(const Diagnosis *diagnosis, StringId function, Buffer *out)
{
    const char *name = text_of(diagnosis, function);
    buffer_printf(out, "%.*s", (int)length_without_parameters(name), name);
}

static void say_function(const Diagnosis *diagnosis, const char *whole, Buffer *out)
{
    const Attribution *found = &diagnosis->attribution;
    if (!found->function)
        return;
    buffer_printf(out, " %.0f%% of %s is in ", 100 * found->share, whole);
    say_name(diagnosis, found->function, out);
    const char *file = basename(text_of(diagnosis, found->file));
    if (*file && found->line > 0)
        buffer_printf(out, " (%s:%u)", file, found->line);
    else if (*file)
        buffer_printf(out, " (%s)", file);
    if (found->caller) {
        buffer_append_text(out, ", called from ");
        say_name(diagnosis, found->caller, out);
    }
    buffer_append_byte(out, '.');
}

static void say_cpu_of_program(const Diagnosis *diagnosis, StringId cgroup, const char *verb,
                               Buffer *out)
{
    const Attribution *found = &diagnosis->attribution;
    buffer_append_byte(out, ' ');
    say_who(diagnosis, found->program, cgroup, out);
    buffer_printf(out, " %s %s cores", verb, number_text(found->during).text);
    if (found->has_risen)
        buffer_printf(out, ", up from %s", number_text(found->before).text);
    buffer_append_byte(out, '.');
    say_function(diagnosis, found->has_risen ? "the rise" : "that", out);
}

static void say_neighbour(const Diagnosis *diagnosis, Buffer *out)
{
    const Attribution *found = &diagnosis->attribution;
    if (diagnosis_has_neighbour(diagnosis))
        return say_cpu_of_program(diagnosis, found->cgroup, "took the CPU: it used", out);
    buffer_append_text(out, " No other program used much more CPU time than before");
    if (found->program && !found->has_risen) {
        buffer_append_text(out, "; the busiest was ");
        say_who(diagnosis, found->program, found->cgroup, out);
        buffer_printf(out, ", with %s cores", number_text(found->during).text);
    }
    buffer_append_byte(out, '.');
}

static void say_quota_change(const Diagnosis *diagnosis, Buffer *out)
{
    const Anomaly *cause = diagnosis->cause;
    if (cause->low.end_ns == 0 || cause->low.start_ns >= cause->high.start_ns)
        return;
    double before = quota_in(diagnosis, cause, cause->low);
    if (before == 0 && diagnosis->attribution.before > 0)
        buffer_append_text(out, " It had no quota before.");
    else if (quota_in(diagnosis, cause, cause->high) < (1 - LIMIT_CHANGE_SHARE) * before)
        buffer_printf(out, " The quota was cut from %s cores.", number_text(before).text);
}

/*
 * Names the cgroup whose I/O rose most. Its figures include those below it, so an inner one is
 * preferred if it has half of the rise.
 */
static void say_heavy_io(const Diagnosis *diagnosis, Buffer *out)
{
    const Anomaly *cause = diagnosis->cause;
    const SeriesKey *best = NULL;
    double best_rise = HEAVY_IO_BYTES_PER_SECOND;
    VEC_FOREACH (series, &diagnosis->set->list) {
        const SeriesKey *key = &series->key;
        if (key->measure != MEASURE_IO || key->host != cause->key.host || !key->cgroup)
            continue;
        double rise = series_rate(diagnosis->set, *key, cause->high, STEP_DAY) -
                      series_rate(diagnosis->set, *key, cause->low, STEP_DAY);
        const char *path = text_of(diagnosis, key->cgroup);
        bool is_inner = best && cgroup_is_within(path, text_of(diagnosis, best->cgroup));
        bool is_outer = best && cgroup_is_within(text_of(diagnosis, best->cgroup), path);
        if (rise > best_rise * (is_inner ? 0.5 : is_outer ? 2 : 1)) {
            best = key;
            best_rise = rise;
        }
    }
    if (!best)
        return;
    buffer_append_byte(out, ' ');
    say_who(diagnosis, 0, best->cgroup, out);
    buffer_printf(out, " read and wrote %s a second more than before.",
                  units_format_size((uint64_t)best_rise).text);
}

static void say_wait(const Diagnosis *diagnosis, Buffer *out)
{
    if (diagnosis->attribution.on)
        buffer_printf(out, " Most of the waiting was on %s.",
                      text_of(diagnosis, diagnosis->attribution.on));
    say_function(diagnosis, "the rise", out);
    if (diagnosis->cause->key.wait == WAIT_DISK)
        say_heavy_io(diagnosis, out);
}

static void say_memory(const Diagnosis *diagnosis, Buffer *out)
{
    const Anomaly *cause = diagnosis->cause;
    double limit =
        series_last_limit(diagnosis->set, MEASURE_MEMORY_LIMIT, cause->key.host, cause->key.cgroup);
    if (limit > 0 && cause->key.cgroup)
        buffer_printf(out, " The cgroup's limit is %s.",
                      units_format_size((uint64_t)llround(limit / MIB) * MIB).text);
    if (!cause->key.name && diagnosis->attribution.program)
        buffer_printf(out, " %s spent the most time on page faults.",
                      text_of(diagnosis, diagnosis->attribution.program));
    else if (!cause->key.name)
        buffer_append_text(out, " The samples point to no program.");
    say_function(diagnosis, "its time on page faults", out);
}

static void say_where(const Diagnosis *diagnosis, Buffer *out)
{
    const Attribution *found = &diagnosis->attribution;
    switch (diagnosis->cause->key.measure) {
    case MEASURE_CPU:
        return say_function(diagnosis, found->has_risen ? "the rise" : "that", out);
    case MEASURE_WAITING:
        return diagnosis->cause->key.wait == WAIT_CPU ? say_neighbour(diagnosis, out)
                                                      : say_wait(diagnosis, out);
    case MEASURE_STARTS:
        if (found->program)
            buffer_printf(out, " The busiest of their programs was %s, with %s cores.",
                          text_of(diagnosis, found->program), number_text(found->during).text);
        return;
    case MEASURE_THROTTLED:
    case MEASURE_CGROUP_CPU:
        if (anomaly_is(diagnosis->cause, MEASURE_THROTTLED))
            say_quota_change(diagnosis, out);
        if (found->program)
            say_cpu_of_program(diagnosis, 0, "used", out);
        return;
    case MEASURE_STEAL:
        return;
    default:
        return say_memory(diagnosis, out);
    }
}

static void say_build(const Diagnosis *diagnosis, Buffer *out)
{
    const Attribution *found = &diagnosis->attribution;
    const Anomaly *cause = diagnosis->cause;
    if (anomaly_is(cause, MEASURE_STARTS) || anomaly_is(cause, MEASURE_STEAL) ||
        (cause->key.wait == WAIT_CPU && !diagnosis_has_neighbour(diagnosis)))
        return;
    if (found->build_id)
        buffer_printf(out, " It came with a new build of %s (%.8s).",
                      text_of(diagnosis, found->module), text_of(diagnosis, found->build_id));
    else if (found->module)
        buffer_printf(out, " It came with a new build of %s.", text_of(diagnosis, found->module));
    else if (found->was_restarted && !anomaly_is_of_memory(cause))
        buffer_printf(out, " It came with a restart of %s.", text_of(diagnosis, found->program));
}

/* What followed */

/* An effect is left unsaid if it would repeat the cause's own sentences, or another effect. */
static bool is_worth_saying(const Diagnosis *diagnosis, const Anomaly *effect)
{
    if (effect->key.wait == WAIT_CPU)
        return anomaly_is(diagnosis->cause, MEASURE_CPU) &&
               anomalies_share_program(effect, diagnosis->cause);
    if (anomaly_is(effect, MEASURE_CPU))
        return effect->key.name != diagnosis->attribution.program ||
               anomaly_is(diagnosis->cause, MEASURE_WAITING);
    const Anomaly *cause = &diagnosis->anomalies->items[effect->cause];
    return !anomalies_share_series(effect, cause) &&
           (anomaly_is(effect, MEASURE_WAITING) || anomaly_is(effect, MEASURE_THROTTLED) ||
            anomaly_is(effect, MEASURE_RESIDENT) ||
            (anomaly_is(effect, MEASURE_MEMORY_PRESSURE) && effect->key.cgroup &&
             !anomaly_is(cause, MEASURE_MEMORY_PRESSURE)));
}

/* The effect to say after `last`, or NULL: the victim first, and then the others by severity. */
static const Anomaly *next_effect(const Diagnosis *diagnosis, const Anomaly *last)
{
    const Anomaly *victim = diagnosis_victim(diagnosis), *best = NULL;
    if (!last && victim && victim != diagnosis->cause)
        return victim;
    VEC_FOREACH (effect, diagnosis->anomalies)
        if (diagnosis_has_effect(diagnosis, effect) && effect != victim &&
            is_worth_saying(diagnosis, effect) &&
            (!last || !anomalies_share_series(effect, last)) &&
            (!last || last == victim || anomaly_severity(effect) < anomaly_severity(last)) &&
            (!best || anomaly_severity(effect) > anomaly_severity(best)))
            best = effect;
    return best;
}

static void say_effects(const Diagnosis *diagnosis, Buffer *out)
{
    const Anomaly *effect = NULL;
    int said = 0;
    for (; said < EFFECTS_SAID && (effect = next_effect(diagnosis, effect)); said++) {
        buffer_append_text(out, said == 0 ? " Meanwhile " : ", and ");
        say_who(diagnosis, effect->key.name, effect->key.cgroup, out);
        say_state(diagnosis, effect, out);
    }
    if (said > 0)
        buffer_append_byte(out, '.');
    if (!anomaly_is(diagnosis->cause, MEASURE_OOM_KILLS) && diagnosis_kills(diagnosis) > 0) {
        buffer_append_text(out, " It ended with ");
        say_kills(diagnosis, out);
        buffer_append_byte(out, '.');
    }
}

void summary_write(const Diagnosis *diagnosis, Buffer *out)
{
    say_change(diagnosis, out);
    say_recurrence(diagnosis, out);
    say_where(diagnosis, out);
    say_build(diagnosis, out);
    say_effects(diagnosis, out);
}
