#include "daemon/windows/recent.h"

#include <stdio.h>

#include "common/protocol/health.h"
#include "daemon/stacks/script-offset.h"

#define PERIOD_NS (60 * NS_PER_S)
#define PERIOD_MAX_NS (5 * PERIOD_NS) /* on a quiet machine it ends with too few samples */

/* Further samples are left out until the next flush, whether they lack anything or not. */
enum { WAITING_MAX = 4096 };
enum { UNNAMED_JIT_MAX = 8192 }; /* further ones stay counted as unnamed */

static void period_deinit(RecentPeriod *period)
{
    VEC_DEINIT(&period->stacks.shortfalls);
    VEC_DEINIT(&period->names.shortfalls);
}

void recent_deinit(Recent *recent)
{
    VEC_DEINIT(&recent->waiting);
    VEC_DEINIT(&recent->unnamed_jit);
    period_deinit(&recent->current);
    period_deinit(&recent->previous);
}

void recent_add(Recent *recent, const Window *window, const Files *files, const ProcessImage *image,
                const CallStack *stack)
{
    if (image->pid == 0 || recent->waiting.count == WAITING_MAX)
        return;
    RecentSample sample = {
        .window = window,
        .leaf = script_first_shown(window->offsets, files, stack->frames, stack->depth),
        .last_user_frame = stack->last_user_frame,
        .end = stack->truncated ? stack->end : STACK_END_ROOT,
        .has_user_stack = stack->has_user_frames,
    };
    memcpy(sample.program, image->name, sizeof(sample.program));
    (void)VEC_PUSH(&recent->waiting, sample);
}

static void add_shortfall(PeriodShare *share, const Shortfall *added)
{
    Shortfall *smallest = NULL;
    VEC_FOREACH (known, &share->shortfalls) {
        if (known->end == added->end && text_equal(known->program, added->program) &&
            text_equal(known->module, added->module) &&
            text_equal(known->build_id, added->build_id)) {
            known->samples += added->samples;
            return;
        }
        if (!smallest || known->samples < smallest->samples)
            smallest = known;
    }
    if (share->shortfalls.count < PERIOD_MAX_SHORTFALLS)
        (void)VEC_PUSH(&share->shortfalls, *added);
    else if (smallest && smallest->samples <= added->samples)
        *smallest = *added;
}

static void set_module(Shortfall *shortfall, const OffsetTable *table, const Files *files,
                       uint32_t id)
{
    const Symbol *symbol = offset_table_symbol(table, id);
    const File *file = files_get(files, table->all.items[id].key.file);
    const char *name = file ? file->name : NAME_UNKNOWN, *build_id = "";
    if (symbol) {
        const Module *module = &table->catalog.modules.items[symbol->module];
        name = catalog_text(&table->catalog, module->name);
        build_id = catalog_text(&table->catalog, module->build_id);
    }
    snprintf(shortfall->module, sizeof(shortfall->module), "%s", name);
    snprintf(shortfall->build_id, sizeof(shortfall->build_id), "%s", build_id);
}

static Shortfall shortfall_of(const RecentSample *sample, StackEnd end)
{
    Shortfall shortfall = {.end = end, .samples = 1};
    memcpy(shortfall.program, sample->program, sizeof(shortfall.program));
    return shortfall;
}

static bool has_name(const RecentSample *sample)
{
    const Symbol *symbol = offset_table_symbol(sample->window->offsets, sample->leaf);
    return symbol && symbol->resolved;
}

static void count_sample(Recent *recent, RecentSample *sample, const Files *files)
{
    const OffsetTable *table = sample->window->offsets;
    RecentPeriod *period = &recent->current;
    sample->period = recent->period;
    period->names.samples++;
    if (!has_name(sample)) {
        Shortfall shortfall = shortfall_of(sample, STACK_END_ROOT);
        set_module(&shortfall, table, files, sample->leaf);
        period->names.lacking++;
        add_shortfall(&period->names, &shortfall);
        if (text_equal(shortfall.module, MODULE_JIT) && recent->unnamed_jit.count < UNNAMED_JIT_MAX)
            (void)VEC_PUSH(&recent->unnamed_jit, *sample);
    }

    if (!sample->has_user_stack)
        return;
    period->stacks.samples++;
    if (sample->end != STACK_END_ROOT) {
        Shortfall shortfall = shortfall_of(sample, sample->end);
        if (sample->end == STACK_END_NO_TABLES || sample->end == STACK_END_UNREADABLE)
            set_module(&shortfall, table, files, sample->last_user_frame);
        period->stacks.lacking++;
        add_shortfall(&period->stacks, &shortfall);
    }
}

static bool awaits_name(const RecentSample *sample)
{
    const ModuleOffset *leaf = &sample->window->offsets->all.items[sample->leaf];
    return leaf->location == NO_LOCATION && (leaf->name_requested || !sample->has_waited);
}

static void count_waiting(Recent *recent, const Files *files, const Window *finished)
{
    size_t kept = 0;
    VEC_FOREACH (sample, &recent->waiting) {
        if (sample->window == finished || !awaits_name(sample)) {
            count_sample(recent, sample, files);
            continue;
        }
        sample->has_waited |= !finished;
        recent->waiting.items[kept++] = *sample;
    }
    recent->waiting.count = kept;
}

static void count_as_named(PeriodShare *names, const RecentSample *sample)
{
    names->lacking--;
    VEC_FOREACH (known, &names->shortfalls)
        if (known->samples > 0 && text_equal(known->program, sample->program) &&
            text_equal(known->module, MODULE_JIT))
            known->samples--;
}

static void correct_unnamed_jit(Recent *recent, const Window *finished)
{
    size_t kept = 0;
    VEC_FOREACH (sample, &recent->unnamed_jit) {
        uint32_t age = recent->period - sample->period;
        if (age > 1)
            continue;
        if (has_name(sample))
            count_as_named(age == 0 ? &recent->current.names : &recent->previous.names, sample);
        else if (sample->window != finished)
            recent->unnamed_jit.items[kept++] = *sample;
    }
    recent->unnamed_jit.count = kept;
}

static int compare_shortfalls(const void *a, const void *b)
{
    return COMPARE(((const Shortfall *)b)->samples, ((const Shortfall *)a)->samples);
}

static void publish(const PeriodShare *previous, const PeriodShare *current, RecentShare *out)
{
    PeriodShare both = {0};
    VEC_FOREACH (shortfall, &previous->shortfalls)
        add_shortfall(&both, shortfall);
    VEC_FOREACH (shortfall, &current->shortfalls)
        add_shortfall(&both, shortfall);
    VEC_SORT(&both.shortfalls, compare_shortfalls);

    *out = (RecentShare){.samples = previous->samples + current->samples,
                         .lacking = previous->lacking + current->lacking};
    for (size_t i = 0; i < MIN(both.shortfalls.count, ARRAY_LEN(out->shortfalls)); i++)
        out->shortfalls[i] = both.shortfalls.items[i];
    VEC_DEINIT(&both.shortfalls);
}

void recent_update(Recent *recent, const Files *files, const Window *finished, uint64_t now_ns,
                   RecordingStats *stats)
{
    count_waiting(recent, files, finished);
    correct_unnamed_jit(recent, finished);

    recent->period_start_ns = recent->period_start_ns ?: now_ns;
    uint64_t age_ns = now_ns - recent->period_start_ns;
    bool has_enough = recent->current.names.samples >= HEALTH_MIN_SAMPLES;
    if (has_enough ? finished || age_ns >= PERIOD_NS : age_ns >= PERIOD_MAX_NS) {
        period_deinit(&recent->previous);
        recent->previous = TAKE(recent->current);
        recent->period_start_ns = now_ns;
        recent->period++;
    }
    publish(&recent->previous.stacks, &recent->current.stacks, &stats->recent_stacks);
    publish(&recent->previous.names, &recent->current.names, &stats->recent_names);
}
