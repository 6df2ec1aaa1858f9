#include "daemon/windows/ledger.h"

#include <inttypes.h>
#include <malloc.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/windows/review.h"

/*
 * Time for a symbolizer to hang, be replaced and answer for the other files. Then names stay blank.
 */
#define ANSWERS_PATIENCE_NS (30 * NS_PER_S)
#define SPOOL_GRACE_NS NS_PER_S

/* A table of sites above this is replaced once a window uses less than a quarter of it. */
#define SITES_TRIM_BYTES (8 * MIB)

/* And after this in any case, so that a debug file that was installed meanwhile takes effect. */
#define SITES_LIFE_NS (NS_PER_S * 60 * 15)

enum { THOROUGH_EVERY_CHUNKS = 8 };

DEFINE_CLEANUP(OffsetTable, offset_table_unref)
DEFINE_CLEANUP(Window, window_free)

int ledger_init(Ledger *ledger, const LedgerPlan *plan, Mailbox *mailbox)
{
    *ledger = (Ledger){.plan = *plan};
    return pool_new(&ledger->spool_pool, "spool", 1, mailbox);
}

static void drop_oldest(Ledger *ledger)
{
    Window *window = ledger->oldest;
    ledger->oldest = window->newer;
    window_free(window);
}

void ledger_deinit(Ledger *ledger)
{
    pool_free(ledger->spool_pool, SPOOL_GRACE_NS);
    while (ledger->oldest)
        drop_oldest(ledger);
    VEC_DEINIT(&ledger->meters);
}

size_t ledger_bytes(const Ledger *ledger)
{
    size_t bytes = 0;
    for (const Window *window = ledger->oldest; window; window = window->newer) {
        bytes += window_bytes(window);
        if (!window->newer || window->newer->sites != window->sites)
            bytes += offset_table_bytes(window->sites);
    }
    return bytes;
}

int ledger_add_meter(Ledger *ledger, RingLabel label)
{
    VEC_FOREACH (known, &ledger->meters)
        if (known->event == label.event && known->cpu == label.cpu) {
            *known = label;
            return (int)(known - ledger->meters.items);
        }
    TRY(VEC_RESERVE(&ledger->meters, 1));
    if (ledger->open)
        TRY(VEC_PUSH(&ledger->open->meters, (Meter){.label = label}));
    ledger->meters.items[ledger->meters.count] = label;
    return (int)ledger->meters.count++;
}

static bool can_keep_sites(const Ledger *ledger, uint64_t now_ns)
{
    const Window *window = ledger->open;
    if (!window || now_ns - ledger->offset_table_made_ns > SITES_LIFE_NS)
        return false;
    size_t bytes = offset_table_bytes(window->sites);
    bool mostly_unused = window->counts.sites.count < window->sites->all.count / 4;
    return bytes < ledger->plan.options->memory_bytes / 4 &&
           (bytes < SITES_TRIM_BYTES || !mostly_unused);
}

void ledger_stop(Ledger *ledger, uint64_t now_ns)
{
    Window *window = TAKE(ledger->open);
    if (window) {
        window->end_ns = now_ns;
        window->phase = WINDOW_AWAITS_SAMPLES;
    }
}

int ledger_cut(Ledger *ledger, uint64_t sequence, uint64_t now_ns, uint64_t epoch_ns)
{
    CLEANUP(offset_table_unrefp)
    OffsetTable *sites =
        can_keep_sites(ledger, now_ns) ? offset_table_ref(ledger->open->sites) : NULL;
    if (!sites) {
        TRY(offset_table_new(&sites));
        ledger->offset_table_made_ns = now_ns;
    }

    CLEANUP(window_freep) Window *window = NULL;
    WindowPlan plan = {
        ++ledger->last_id,        sequence, now_ns, epoch_ns, ledger->plan.heading, sites,
        ledger->plan.spool_dir_fd};
    TRY(window_new(&window, &plan));
    VEC_FOREACH (label, &ledger->meters)
        TRY(VEC_PUSH(&window->meters, (Meter){.label = *label}));

    *(ledger->open ? &ledger->open->newer : &ledger->oldest) = window;
    ledger_stop(ledger, now_ns);
    ledger->open = TAKE(window);
    return 0;
}

void ledger_write_off(Ledger *ledger, uint32_t event, uint32_t cpu, uint64_t samples)
{
    if (!ledger->open || ledger->open->meters.count == 0)
        return;
    Meter *closest = ledger->open->meters.items;
    VEC_FOREACH (meter, &ledger->open->meters)
        if (meter->label.event == (int)event &&
            (meter->label.cpu == (int)cpu || closest->label.event != (int)event))
            closest = meter;
    closest->lost += samples;
    ledger->plan.stats->events[closest->label.event].lost += samples;
}

static bool is_quiet(const Ledger *ledger, const Window *window)
{
    return ledger->plan.options->policy->batches_wakeups && window->phase == WINDOW_OPEN;
}

static void ask_for_code(Ledger *ledger, Window *window)
{
    if (window->reduction == REDUCED_NOTHING || ledger->plan.options->bytes == BYTES_HOT)
        review_code(window, ledger->plan.options->bytes);
    symbolizer_client_ask_code(ledger->plan.client, window->sites, is_quiet(ledger, window));
}

void ledger_spool(Ledger *ledger, uint64_t now_ns)
{
    Window *window = ledger->open;
    if (!window || window_spool(window, ledger->plan.files, ledger->spool_pool, now_ns, false) < 0)
        return;
    review_names(window, ledger->plan.files, window->spooled.chunks % THOROUGH_EVERY_CHUNKS == 0);
    ask_for_code(ledger, window);
    if (!ledger->has_delivered)
        review_unnamed(window, ledger->plan.files, ledger->plan.stats);
}

static int deliver(Ledger *ledger, Window *window)
{
    int *fd = spool_file_fd(window->file);
    bool kept = *fd >= 0;
    TRY(ledger->plan.deliver(ledger->plan.context, window->sequence, fd, !window->newer));

    if (!kept) {
        VEC_FOREACH (meter, &window->meters)
            ledger_write_off(ledger, meter->label.event, meter->label.cpu, meter->spooled);
    }
    ledger->plan.stats->spool_failures += spool_file_had_trouble(window->file);
    ledger->has_delivered = true;
    return 0;
}

/* Whether the window got on to its next phase. */
static bool step(Ledger *ledger, Window *window, uint64_t now_ns)
{
    const Files *files = ledger->plan.files;
    bool patient = now_ns - window->end_ns < ANSWERS_PATIENCE_NS;
    switch (window->phase) {
    case WINDOW_AWAITS_SAMPLES:
        symbolizer_client_ask_names(ledger->plan.client, window->sites, false);
        if (window->waiting_samples > 0 ||
            window_spool(window, files, ledger->spool_pool, window->end_ns, false) < 0)
            return false;
        review_names(window, files, true);
        return true;
    case WINDOW_AWAITS_NAMES:
        symbolizer_client_ask_names(ledger->plan.client, window->sites, false);
        if (review_awaits_names(window)) {
            if (patient)
                return false;
            log_warning(
                0,
                "snapshot %" PRIu64
                " lacks some names, as the symbolizer has fallen behind; the machine may be overloaded",
                window->sequence);
        }
        ask_for_code(ledger, window);
        return true;
    case WINDOW_AWAITS_CODE:
        if (patient && window->sites->code_requests > 0)
            return false;
        review_unnamed(window, files, ledger->plan.stats);
        return window_spool(window, files, ledger->spool_pool, window->end_ns, true) == 0;
    default:
        return false;
    }
}

void ledger_advance(Ledger *ledger, uint64_t now_ns)
{
    RequestQueue *names = &ledger->plan.client->names;
    /* Code must be read before its file is let go, so it cannot wait for the next chunk. */
    if (names->requests == 0 && TAKE(names->answered) && ledger->open)
        ask_for_code(ledger, ledger->open);

    for (Window *window = ledger->oldest; window != ledger->open; window = window->newer)
        while (step(ledger, window, now_ns))
            window->phase++;

    while (ledger_is_closing(ledger) && spool_file_is_closed(ledger->oldest->file) &&
           deliver(ledger, ledger->oldest) == 0) {
        drop_oldest(ledger);
        malloc_trim(0);
    }
    pool_tend(ledger->spool_pool);
}
