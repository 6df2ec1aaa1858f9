#include "cli/output/warnings.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/catalog.h"
#include "common/protocol/health.h"

enum {
    ENOUGH_PERCENT = 90, /* of whole stacks, and of names */
    NOTABLE_PERCENT = 1, /* a smaller share is not worth a remedy */
};

#define MAX_SIZE_MARGIN 1.25 /* for busier days */

/* The share of recent samples that have one thing. */
typedef struct Share {
    const char *kind, *samples_key, *lacking_key;
    const char *have, *lack; /* for the message */
    void (*advise)(const Words *status, const Words *row, Advice *out);
} Share;

void warnings_deinit(Warnings *warnings)
{
    VEC_FOREACH (warning, warnings) {
        buffer_deinit(&warning->message);
        buffer_deinit(&warning->programs);
        advice_deinit(&warning->advice);
    }
    VEC_DEINIT(warnings);
}

static const char *const stack_remedies[STACK_ENDS] = {
    [STACK_END_COPY] = "they are deeper than the copy of the stack; raise StackSize= to 64K",
    [STACK_END_ANY_COPY] =
        "no StackSize= lets the kernel copy enough of them; beyond the copy only frame pointers "
        "are followed, as with CallGraph=fp; build the program and its libraries, libc too, with "
        "-fno-omit-frame-pointer",
    [STACK_END_NO_TABLES] = "it has no unwind tables there; build it with "
                            "-fasynchronous-unwind-tables, or with -fno-omit-frame-pointer for "
                            "CallGraph=fp",
    [STACK_END_UNREADABLE] = "the daemon could not read that file; keep it readable and unchanged "
                             "while it runs, and see the daemon's log",
    [STACK_END_JIT] =
        "generated code could not be followed and keeps no frame pointer; start a JVM that is not "
        "read with -XX:+PreserveFramePointer, and another runtime with its like",
    [STACK_END_32_BIT] =
        "32-bit code is unwound only on x86, by its tables, and not through signals or the vdso; "
        "build it with -fasynchronous-unwind-tables, or with -fno-omit-frame-pointer for CallGraph=fp",
    [STACK_END_LATE_RULE] = "their unwind rules came too late; give the daemon more CPU time",
    [STACK_END_DEPTH] = "they have more frames than the kernel's chain or a stack holds; raise "
                        "kernel.perf_event_max_stack, though nothing mends more than 1,024",
    [STACK_END_OTHER] =
        "they pass through unknown code, or to another stack without frame pointers, or the "
        "kernel had no stack to copy; no setting mends that, but -fno-omit-frame-pointer may",
};

static void advise_on_stacks(const Words *status, const Words *row, Advice *out)
{
    StackEnd end = STACK_END_COPY;
    while (end < STACK_END_OTHER && !text_equal(words_text(row, "cause"), stack_end_name(end)))
        end++;
    buffer_append_text(&out->text, stack_remedies[end]);
    if (end == STACK_END_COPY)
        advice_change_setting(status, "StackSize", "64K", out);
}

static void advise_on_names(UNUSED const Words *status, const Words *row, Advice *out)
{
    UnnamedModule module = {.name = words_text(row, "module"),
                            .build_id = words_text(row, "build_id"),
                            .program = words_text(row, "program")};
    advice_for_module(&module, out);
}

static const Share shares[] = {
    {"stacks", "recent_stacks", "recent_truncated_stacks", "user stacks are whole", "stop early",
     advise_on_stacks},
    {"names", "recent_samples", "recent_unnamed_samples", "samples have a name", "have none",
     advise_on_names},
};

/* Each runtime has its own way to write a perf map. */
static bool have_one_remedy(const Words *a, const Words *b)
{
    static const char *const keys[] = {"lacks", "cause", "module", "build_id"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!text_equal(words_text(a, keys[i]), words_text(b, keys[i])))
            return false;
    return !text_equal(words_text(a, "module"), MODULE_JIT) ||
           text_equal(words_text(a, "program"), words_text(b, "program"));
}

static const Words *first_with_remedy_of(const Reply *status, const Words *row)
{
    const Words *first = status->rows.items;
    while (!have_one_remedy(first, row))
        first++;
    return first;
}

static uint64_t samples_with_remedy_of(const Reply *status, const Words *row)
{
    uint64_t samples = 0;
    VEC_FOREACH (other, &status->rows)
        if (have_one_remedy(other, row))
            samples += words_number_or_zero(other, "samples");
    return samples;
}

static void name_programs(const Reply *status, const Words *row, Warning *warning)
{
    VEC_FOREACH (other, &status->rows) {
        if (!have_one_remedy(other, row))
            continue;
        const char *program = words_text(other, "program");
        buffer_printf(&warning->message, "%s%s", other == row ? " in " : ", ", program);
        buffer_append(&warning->programs, program, strlen(program) + 1);
    }
    if (words_text(row, "module")[0] != '\0')
        buffer_printf(&warning->message, " (%s)", words_text(row, "module"));
}

static Warning *add_warning(Warnings *warnings, const char *kind)
{
    return VEC_PUSH(warnings, (Warning){.kind = kind}) < 0 ? NULL
                                                           : &warnings->items[warnings->count - 1];
}

/* The figure is rounded down, so that it never reads as enough. */
static Warning *add_low_share(Warnings *warnings, const Share *share, double percent)
{
    Warning *warning = add_warning(warnings, share->kind);
    if (warning)
        buffer_printf(&warning->message, "only %.1f%% of recent %s", floor(percent * 10) / 10,
                      share->have);
    return warning;
}

static int judge_share(const Reply *status, const Share *share, Warnings *out)
{
    uint64_t samples = words_number_or_zero(&status->values, share->samples_key);
    uint64_t lacking = words_number_or_zero(&status->values, share->lacking_key);
    double percent = percent_of(samples - MIN(lacking, samples), samples);
    if (samples < HEALTH_MIN_SAMPLES || percent >= ENOUGH_PERCENT)
        return 0;

    size_t before = out->count;
    VEC_FOREACH (row, &status->rows) {
        double part = percent_of(samples_with_remedy_of(status, row), samples);
        if (!text_equal(words_text(row, "lacks"), share->kind) ||
            first_with_remedy_of(status, row) != row ||
            (part < NOTABLE_PERCENT && out->count > before))
            continue;
        Warning *warning = TRY_ALLOC(add_low_share(out, share, percent));
        buffer_printf(&warning->message, "; %.1f%% %s", part, share->lack);
        name_programs(status, row, warning);
        share->advise(&status->values, row, &warning->advice);
    }
    if (out->count == before) {
        Warning *warning = TRY_ALLOC(add_low_share(out, share, percent));
        buffer_append_text(&warning->advice.text, "ask as root for the programs and the remedy");
    }
    return 0;
}

static int judge_retention(const Words *status, Warnings *out)
{
    uint64_t reach_ns = words_number_or_zero(status, "max_size_reach_ns");
    uint64_t keep_ns = words_number_or_zero(status, "keep_ns");
    uint64_t max_bytes = words_number_or_zero(status, "max_size_bytes");
    if (reach_ns == 0 || reach_ns >= keep_ns)
        return 0;

    /* Only whole snapshots are kept, so even one may be more than MaxSize=. */
    double held_bytes = (double)MAX(max_bytes, words_number_or_zero(status, "history_bytes"));
    double needed_bytes = held_bytes * (double)keep_ns / (double)reach_ns * MAX_SIZE_MARGIN;
    bool in_gigabytes = needed_bytes >= 10.0 * 1024 * MIB;
    char size[32];
    snprintf(size, sizeof(size), "%.0f%s", ceil(needed_bytes / MIB / (in_gigabytes ? 1024 : 1)),
             in_gigabytes ? "G" : "M");

    Warning *warning = TRY_ALLOC(add_warning(out, "retention"));
    buffer_printf(&warning->message,
                  "MaxSize= (%s) holds about %s of snapshots, and not the %s of Keep=",
                  units_format_size(max_bytes).text, units_format_span(reach_ns).text,
                  units_format_span(keep_ns).text);
    buffer_printf(&warning->advice.text,
                  "raise MaxSize= to %s if the disk has room, or lower Keep=", size);
    advice_change_setting(status, "MaxSize", size, &warning->advice);
    return 0;
}

int warnings_find(const Reply *status, Warnings *out)
{
    for (size_t i = 0; i < ARRAY_LEN(shares); i++)
        TRY(judge_share(status, &shares[i], out));
    TRY(judge_retention(&status->values, out));
    VEC_FOREACH (warning, out)
        if (warning->message.failed || warning->programs.failed || warning->advice.text.failed ||
            warning->advice.command.failed)
            return -ENOMEM;
    return 0;
}
