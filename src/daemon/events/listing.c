#include "daemon/events/listing.h"

#include <fnmatch.h>

#include "common/base/clock.h"
#include "daemon/events/names.h"
#include "daemon/events/open.h"
#include "daemon/events/parse.h"
#include "daemon/jobs/loop-pool.h"

#define CATALOG_LIFE_NS (60 * NS_PER_S) /* modules bring new PMUs and tracepoints */

enum {
    TRACEPOINTS_TRIED_MAX = 16,
    /* A search stays queued after its client hangs up. This many take under a second. */
    WAITING_MAX = 64,
};

typedef struct Entry {
    EventSource source;
    Opens opens;
    size_t name, description; /* in `texts` */
} Entry;

typedef struct EventCatalog {
    VEC(Entry) entries;
    Buffer texts;
    uint64_t expires_ns;
} EventCatalog;

typedef struct QueuedSearch {
    EventSearch search;
    char pattern[EVENT_NAME_MAX + 1];
} QueuedSearch;

/* One search runs at a time, and its job owns the catalog meanwhile. */
typedef struct SearchJob {
    Job job;
    EventListing *listing; /* not for the thread */
    const char *sys_path;
    QueuedSearch request;
    EventCatalog catalog;
    U32Vec matches;
    int result;
} SearchJob;

struct EventListing {
    const char *sys_path;
    LoopPool pool;
    EventCatalog catalog;
    VEC(QueuedSearch) requests; /* the first is running */
};

static void catalog_deinit(EventCatalog *catalog)
{
    VEC_DEINIT(&catalog->entries);
    buffer_deinit(&catalog->texts);
    catalog->expires_ns = 0;
}

static size_t keep_text(EventCatalog *catalog, const char *text)
{
    size_t start = catalog->texts.size;
    buffer_append(&catalog->texts, text, strlen(text) + 1);
    return start;
}

static int add_entry(void *context, EventSource source, const char *name, const char *description)
{
    EventCatalog *catalog = context;
    Entry entry = {.source = source, .name = keep_text(catalog, name)};
    entry.description = keep_text(catalog, description);
    TRY(buffer_status(&catalog->texts));
    return VEC_PUSH(&catalog->entries, entry);
}

static ListedEvent catalog_event(const EventCatalog *catalog, size_t index)
{
    const Entry *entry = &catalog->entries.items[index];
    const char *texts = catalog->texts.data;
    return (ListedEvent){entry->source, entry->opens, texts + entry->name,
                         texts + entry->description};
}

static bool matches(ListedEvent event, const char *pattern)
{
    if (strpbrk(pattern, "*?["))
        return fnmatch(pattern, event.name, FNM_CASEFOLD) == 0;
    return strcasestr(event.name, pattern) || strcasestr(event.description, pattern);
}

static Opens try_event(const Pmus *pmus, const char *name)
{
    Event event;
    if (event_parse(pmus, name, &event, &(Error){0}) < 0)
        return OPENS_NO;
    int r = event_try_anywhere(pmus, &event, ANY_TASK, NULL);
    if (r == -EACCES || r == -EPERM)
        r = event_try_anywhere(pmus, &event, 0, NULL);
    return r >= 0 ? OPENS_YES : OPENS_NO;
}

static void try_matches(SearchJob *job, const Pmus *pmus)
{
    Entry *entries = job->catalog.entries.items;
    size_t tracepoints = 0;
    VEC_FOREACH (index, &job->matches)
        tracepoints += entries[*index].source == SOURCE_TRACEPOINT;
    bool try_all = job->request.search.trusted && tracepoints <= TRACEPOINTS_TRIED_MAX;

    AUTO_CLOSE int pmu_fd = -1;
    VEC_FOREACH (index, &job->matches) {
        Entry *entry = &entries[*index];
        if (entry->opens != OPENS_UNTRIED || (entry->source == SOURCE_TRACEPOINT && !try_all))
            continue;
        if (pmu_fd < 0)
            pmu_fd = event_hold_pmu();
        entry->opens = try_event(pmus, catalog_event(&job->catalog, *index).name);
    }
}

static int search_catalog(SearchJob *job)
{
    EventCatalog *catalog = &job->catalog;
    CLEANUP(pmus_deinit) Pmus pmus;
    TRY(pmus_init(&pmus, job->sys_path, NULL));
    if (monotonic_ns() >= catalog->expires_ns) {
        catalog_deinit(catalog);
        TRY(event_names_visit(&pmus, &(NameVisitor){add_entry, catalog}));
        catalog->expires_ns = monotonic_ns() + CATALOG_LIFE_NS;
    }

    for (uint32_t i = 0; i < catalog->entries.count; i++)
        if (matches(catalog_event(catalog, i), job->request.pattern))
            TRY(VEC_PUSH(&job->matches, i));
    try_matches(job, &pmus);
    return 0;
}

static void run_job(Job *base)
{
    SearchJob *job = CONTAINER_OF(base, SearchJob, job);
    job->result = search_catalog(job);
}

static void destroy_job(Job *base)
{
    SearchJob *job = CONTAINER_OF(base, SearchJob, job);
    catalog_deinit(&job->catalog);
    VEC_DEINIT(&job->matches);
    free(job);
}

static void finish_first(EventListing *listing, int code)
{
    QueuedSearch *requests = listing->requests.items;
    EventSearch search = requests[0].search;
    memmove(requests, requests + 1, --listing->requests.count * sizeof(*requests));
    search.done(search.context, code);
}

static int submit_first(EventListing *listing);

static void finish_job(Job *base)
{
    SearchJob *job = CONTAINER_OF(base, SearchJob, job);
    EventListing *listing = job->listing;
    const EventSearch *search = &job->request.search;
    listing->catalog = TAKE(job->catalog);
    VEC_FOREACH (index, &job->matches) {
        ListedEvent event = catalog_event(&listing->catalog, *index);
        search->found(search->context, &event);
    }
    finish_first(listing, job->result);
    while (listing->requests.count > 0 && submit_first(listing) < 0)
        finish_first(listing, -ENOMEM);
}

static int submit_first(EventListing *listing)
{
    SearchJob *job = TRY_ALLOC(malloc(sizeof(*job)));
    *job = (SearchJob){
        .job = {.run = run_job, .finish = finish_job, .destroy = destroy_job},
        .listing = listing,
        .sys_path = listing->sys_path,
        .request = listing->requests.items[0],
    };
    job->catalog = listing->catalog;
    listing->catalog = (EventCatalog){0};
    loop_pool_submit(&listing->pool, &job->job);
    return 0;
}

int event_listing_new(EventListing **out, sd_event *loop, const char *sys_path)
{
    EventListing *listing = TRY_ALLOC(malloc(sizeof(*listing)));
    *listing = (EventListing){.sys_path = sys_path};
    int r = loop_pool_init(&listing->pool, loop, "events", 1);
    if (r < 0) {
        event_listing_free(listing);
        return r;
    }
    *out = listing;
    return 0;
}

void event_listing_free(EventListing *listing)
{
    if (!listing)
        return;
    loop_pool_deinit(&listing->pool);
    while (listing->requests.count > 0)
        finish_first(listing, -ECANCELED);
    VEC_DEINIT(&listing->requests);
    catalog_deinit(&listing->catalog);
    free(listing);
}

int event_listing_search(EventListing *listing, const EventSearch *search)
{
    QueuedSearch request = {.search = *search};
    if (strlen(search->pattern) >= sizeof(request.pattern))
        return -ENAMETOOLONG;
    strcpy(request.pattern, search->pattern);

    if (listing->requests.count >= (search->trusted ? 2 * WAITING_MAX : WAITING_MAX))
        return -EAGAIN;
    TRY(VEC_PUSH(&listing->requests, request));
    int r = listing->requests.count == 1 ? submit_first(listing) : 0;
    if (r < 0)
        listing->requests.count = 0;
    return r;
}
