#include "query/findings/summary.h"

#include <math.h>
#include <stdio.h>

#include "common/base/units.h"
#include "query/findings/causes.h"
#include "query/findings/thresholds.h"

#define LIMIT_CHANGE_SHARE 0.1
#define HEAVY_IO_BYTES_PER_SECOND (5.0 * MIB)

enum { EFFECTS_SAID = 2 };

static const char *text_of(const Dossier *dossier, StringId id)
{
    return series_text(dossier->set, id);
}

/* Two figures, or a whole number from 10 on. */
static UnitText number_text(double value)
{
    UnitText out;
    int decimals = value >= 9.95 || value < 0.005 ? 0 : value >= 0.995 ? 1 : 2;
    snprintf(out.text, sizeof(out.text), "%.*f", decimals, MAX(value, 0));
    return out;
}

static UnitText rate_text(const Episode *episode, double rate)
{
    UnitText out;
    if (episode_is(episode, MEASURE_RESIDENT) || episode_is(episode, MEASURE_CGROUP_MEMORY))
        return units_format_size((uint64_t)rate);
    if (!episode_is(episode, MEASURE_THROTTLED) && !episode_is(episode, MEASURE_MEMORY_PRESSURE))
        return number_text(rate);
    snprintf(out.text, sizeof(out.text), "%.0f%%", MIN(100 * rate, 100));
    return out;
}

/* `nginx in web.service`, or what there is of that. */
static void say_who(const Dossier *dossier, StringId program, StringId cgroup, Buffer *out)
{
    const char *unit = basename(text_of(dossier, cgroup));
    if (program)
        buffer_printf(out, "%s%s%s", text_of(dossier, program), *unit ? " in " : "", unit);
    else
        buffer_append_text(out, *unit ? unit : cgroup ? "The root cgroup" : "The machine");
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

/* In the middle of a span, as a mean of two quotas would be neither. */
static double quota_in(const Dossier *dossier, const Episode *episode, Span span)
{
    uint64_t middle_ns = span.start_ns + span_duration_ns(span) / 2;
    SeriesKey key = {MEASURE_CPU_LIMIT, episode->key.host, .cgroup = episode->key.cgroup};
    return series_rate(dossier->set, key, (Span){middle_ns, middle_ns + NS_PER_S}, STEP_DAY);
}

static void say_state(const Dossier *dossier, const Episode *episode, Buffer *out)
{
    UnitText rate = rate_text(episode, episode->during);
    switch (episode->key.measure) {
    case MEASURE_STARTS:
        return buffer_printf(out, " started at least %s processes a second", rate.text);
    case MEASURE_WAITING:
        return buffer_printf(out, " had %s threads %s", rate.text, wait_phrase(episode->key.wait));
    case MEASURE_THROTTLED:
        return buffer_printf(
            out, " was throttled by its CPU quota of %s cores in %s of its periods",
            number_text(quota_in(dossier, episode, episode->high)).text, rate.text);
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

static void say_comparison(const Episode *episode, Buffer *out)
{
    UnitText before = rate_text(episode, episode->before);
    if (episode_is(episode, MEASURE_RESIDENT) && episode->before < MIB)
        snprintf(before.text, sizeof(before.text), "next to none");
    if (episode->shape == SHAPE_CONSTANT)
        buffer_append_text(out, ", all through the span");
    else if (episode->shape == SHAPE_ENDING)
        buffer_printf(out, " from the span's start, against %s later", before.text);
    else if (episode->shape == SHAPE_DRIFT)
        buffer_printf(out, ", after a steady rise from %s", before.text);
    else
        buffer_printf(out, ", up from %s", before.text);
}

static void say_kills(const Dossier *dossier, Buffer *out)
{
    double kills = dossier_kills(dossier);
    buffer_printf(out, "%.0f process%s killed for lack of memory", kills, kills == 1 ? "" : "es");
}

static void say_change(const Dossier *dossier, Buffer *out)
{
    const Episode *cause = dossier->cause;
    if (episode_is(cause, MEASURE_STARTS) && !cause->key.name)
        buffer_append_text(out, "An unknown parent");
    else
        say_who(dossier, cause->key.name, cause->key.cgroup, out);
    if (dossier->names_hosts)
        buffer_printf(out, " on %s", text_of(dossier, cause->key.host));
    if (episode_is(cause, MEASURE_OOM_KILLS)) {
        buffer_append_text(out, " had ");
        say_kills(dossier, out);
    } else {
        say_state(dossier, cause, out);
        say_comparison(cause, out);
    }
    buffer_append_byte(out, '.');
}

static void say_recurrence(const Dossier *dossier, Buffer *out)
{
    const Incident *incident = dossier->incident;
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

static void say_function(const Dossier *dossier, const char *whole, Buffer *out)
{
    const Attribution *found = &dossier->attribution;
    if (!found->function)
        return;
    buffer_printf(out, " %.0f%% of %s is in %s", 100 * found->share, whole,
                  text_of(dossier, found->function));
    const char *file = basename(text_of(dossier, found->file));
    if (*file && found->line > 0)
        buffer_printf(out, " (%s:%u)", file, found->line);
    else if (*file)
        buffer_printf(out, " (%s)", file);
    if (found->caller)
        buffer_printf(out, ", called from %s", text_of(dossier, found->caller));
    buffer_append_byte(out, '.');
}

static void say_cpu_of_program(const Dossier *dossier, StringId cgroup, const char *verb,
                               Buffer *out)
{
    const Attribution *found = &dossier->attribution;
    buffer_append_byte(out, ' ');
    say_who(dossier, found->program, cgroup, out);
    buffer_printf(out, " %s %s cores", verb, number_text(found->during).text);
    if (found->has_risen)
        buffer_printf(out, ", up from %s", number_text(found->before).text);
    buffer_append_byte(out, '.');
    say_function(dossier, found->has_risen ? "the rise" : "that", out);
}

static void say_neighbour(const Dossier *dossier, Buffer *out)
{
    const Attribution *found = &dossier->attribution;
    if (dossier_has_neighbour(dossier))
        return say_cpu_of_program(dossier, found->cgroup, "took the CPU: it used", out);
    buffer_append_text(out, " No other program used much more CPU time than before");
    if (found->program && !found->has_risen) {
        buffer_append_text(out, "; the busiest was ");
        say_who(dossier, found->program, found->cgroup, out);
        buffer_printf(out, ", with %s cores", number_text(found->during).text);
    }
    buffer_append_byte(out, '.');
}

static void say_quota_change(const Dossier *dossier, Buffer *out)
{
    const Episode *cause = dossier->cause;
    if (cause->low.end_ns == 0 || cause->low.start_ns >= cause->high.start_ns)
        return;
    double before = quota_in(dossier, cause, cause->low);
    if (before == 0 && dossier->attribution.before > 0)
        buffer_append_text(out, " It had no quota before.");
    else if (quota_in(dossier, cause, cause->high) < (1 - LIMIT_CHANGE_SHARE) * before)
        buffer_printf(out, " The quota was cut from %s cores.", number_text(before).text);
}

/* The innermost cgroup whose reading and writing rose about as much as any. */
static void say_heavy_io(const Dossier *dossier, Buffer *out)
{
    const Episode *cause = dossier->cause;
    const SeriesKey *best = NULL;
    double best_rise = HEAVY_IO_BYTES_PER_SECOND;
    VEC_FOREACH (series, &dossier->set->list) {
        const SeriesKey *key = &series->key;
        if (key->measure != MEASURE_IO || key->host != cause->key.host || !key->cgroup)
            continue;
        double rise = series_rate(dossier->set, *key, cause->high, STEP_DAY) -
                      series_rate(dossier->set, *key, cause->low, STEP_DAY);
        const char *path = text_of(dossier, key->cgroup);
        bool is_inner = best && cgroup_is_within(path, text_of(dossier, best->cgroup));
        bool is_outer = best && cgroup_is_within(text_of(dossier, best->cgroup), path);
        if (rise > best_rise * (is_inner ? 0.5 : is_outer ? 2 : 1)) {
            best = key;
            best_rise = rise;
        }
    }
    if (!best)
        return;
    buffer_append_byte(out, ' ');
    say_who(dossier, 0, best->cgroup, out);
    buffer_printf(out, " read and wrote %s a second more than before.",
                  units_format_size((uint64_t)best_rise).text);
}

static void say_wait(const Dossier *dossier, Buffer *out)
{
    if (dossier->attribution.on)
        buffer_printf(out, " Most of the waiting was on %s.",
                      text_of(dossier, dossier->attribution.on));
    say_function(dossier, "the rise", out);
    if (dossier->cause->key.wait == WAIT_DISK)
        say_heavy_io(dossier, out);
}

static void say_memory(const Dossier *dossier, Buffer *out)
{
    const Episode *cause = dossier->cause;
    double limit =
        series_last_limit(dossier->set, MEASURE_MEMORY_LIMIT, cause->key.host, cause->key.cgroup);
    if (limit > 0 && cause->key.cgroup)
        buffer_printf(out, " The cgroup's limit is %s.",
                      units_format_size((uint64_t)llround(limit / MIB) * MIB).text);
    if (!cause->key.name && dossier->attribution.program)
        buffer_printf(out, " %s spent the most time on page faults.",
                      text_of(dossier, dossier->attribution.program));
    say_function(dossier, "its time on page faults", out);
}

static void say_where(const Dossier *dossier, Buffer *out)
{
    const Attribution *found = &dossier->attribution;
    switch (dossier->cause->key.measure) {
    case MEASURE_CPU:
        return say_function(dossier, found->has_risen ? "the rise" : "that", out);
    case MEASURE_WAITING:
        return dossier->cause->key.wait == WAIT_CPU ? say_neighbour(dossier, out)
                                                    : say_wait(dossier, out);
    case MEASURE_STARTS:
        if (found->program)
            buffer_printf(out, " The busiest of their programs was %s, with %s cores.",
                          text_of(dossier, found->program), number_text(found->during).text);
        return;
    case MEASURE_THROTTLED:
    case MEASURE_CGROUP_CPU:
        if (episode_is(dossier->cause, MEASURE_THROTTLED))
            say_quota_change(dossier, out);
        if (found->program)
            say_cpu_of_program(dossier, 0, "used", out);
        return;
    case MEASURE_STEAL:
        return;
    default:
        return say_memory(dossier, out);
    }
}

static void say_build(const Dossier *dossier, Buffer *out)
{
    const Attribution *found = &dossier->attribution;
    const Episode *cause = dossier->cause;
    if (episode_is(cause, MEASURE_STARTS) || episode_is(cause, MEASURE_STEAL) ||
        (cause->key.wait == WAIT_CPU && !dossier_has_neighbour(dossier)))
        return;
    if (found->build_id)
        buffer_printf(out, " It came with a new build of %s (%.8s).",
                      text_of(dossier, found->module), text_of(dossier, found->build_id));
    else if (found->was_restarted && !episode_is_of_memory(cause))
        buffer_printf(out, " It came with a restart of %s.", text_of(dossier, found->program));
}

/* What followed */

/* The others repeat what the cause's own sentences say, or what another effect does. */
static bool is_worth_saying(const Dossier *dossier, const Episode *effect)
{
    if (effect->key.wait == WAIT_CPU)
        return effect == dossier_victim(dossier);
    if (episode_is(effect, MEASURE_CPU))
        return effect->key.name != dossier->attribution.program ||
               episode_is(dossier->cause, MEASURE_WAITING);
    const Episode *cause = &dossier->episodes->items[effect->cause];
    return !episodes_share_series(effect, cause) &&
           (episode_is(effect, MEASURE_WAITING) || episode_is(effect, MEASURE_THROTTLED) ||
            episode_is(effect, MEASURE_RESIDENT) ||
            (episode_is(effect, MEASURE_MEMORY_PRESSURE) && effect->key.cgroup &&
             !episode_is(cause, MEASURE_MEMORY_PRESSURE)));
}

/* The gravest effect that is less grave than `last`, if there is one. The victim comes first. */
static const Episode *next_effect(const Dossier *dossier, const Episode *last)
{
    const Episode *victim = dossier_victim(dossier), *best = NULL;
    if (!last && victim && victim != dossier->cause)
        return victim;
    VEC_FOREACH (effect, dossier->episodes)
        if (dossier_has_effect(dossier, effect) && effect != victim &&
            is_worth_saying(dossier, effect) &&
            (!last || last == victim || episode_gravity(effect) < episode_gravity(last)) &&
            (!best || episode_gravity(effect) > episode_gravity(best)))
            best = effect;
    return best;
}

static void say_effects(const Dossier *dossier, Buffer *out)
{
    const Episode *effect = NULL;
    int said = 0;
    for (; said < EFFECTS_SAID && (effect = next_effect(dossier, effect)); said++) {
        buffer_append_text(out, said == 0 ? " Meanwhile " : ", and ");
        say_who(dossier, effect->key.name, effect->key.cgroup, out);
        say_state(dossier, effect, out);
    }
    if (said > 0)
        buffer_append_byte(out, '.');
    if (!episode_is(dossier->cause, MEASURE_OOM_KILLS) && dossier_kills(dossier) > 0) {
        buffer_append_text(out, " It ended with ");
        say_kills(dossier, out);
        buffer_append_byte(out, '.');
    }
}

void summary_write(const Dossier *dossier, Buffer *out)
{
    say_change(dossier, out);
    say_recurrence(dossier, out);
    say_where(dossier, out);
    say_build(dossier, out);
    say_effects(dossier, out);
}
