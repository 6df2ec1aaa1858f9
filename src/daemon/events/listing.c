#include "daemon/events/listing.h"

#include <fnmatch.h>

#include "common/base/clock.h"
#include "daemon/events/open.h"
#include "daemon/jobs/pool.h"

#define CATALOG_LIFE_NS (60 * NS_PER_S) /* modules bring new PMUs and tracepoints */

enum {
    TRACEPOINTS_TRIED_MAX = 16,
    /* A search waits on after its client has hung up. This many are answered within a second. */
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

typedef struct SymbolizerRequest {
    EventSearch search;
    char pattern[EVENT_NAME_MAX + 1];
} SymbolizerRequest;

/* One request at a time is with the thread, and takes the catalog along. */
typedef struct SearchJob {
    Job job;
    EventListing *listing; /* not for the thread */
    const char *sys_path;
    SymbolizerRequest request;
    EventCatalog catalog;
    U32Vec matches;
    int result;
} SearchJob;

struct EventListing {
    sd_event *loop;
    const char *sys_path;
    Mailbox *mailbox;
    sd_event_source *source;
    Pool *pool;
    EventCatalog catalog;
    VEC(SymbolizerRequest) requests; /* the first is with the thread */
};

static void forget(EventCatalog *catalog)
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

static ListedEvent view(const EventCatalog *catalog, size_t index)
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
        entry->opens = try_event(pmus, view(&job->catalog, *index).name);
    }
}

static int answer(SearchJob *job)
{
    EventCatalog *catalog = &job->catalog;
    CLEANUP(pmus_deinit) Pmus pmus;
    TRY(pmus_init(&pmus, job->sys_path, NULL));
    if (monotonic_ns() >= catalog->expires_ns) {
        forget(catalog);
        TRY(event_names_visit(&pmus, &(NameVisitor){add_entry, catalog}));
        catalog->expires_ns = monotonic_ns() + CATALOG_LIFE_NS;
    }

    for (uint32_t i = 0; i < catalog->entries.count; i++)
        if (matches(view(catalog, i), job->request.pattern))
            TRY(VEC_PUSH(&job->matches, i));
    try_matches(job, &pmus);
    return 0;
}

static void run_job(Job *base)
{
    SearchJob *job = CONTAINER_OF(base, SearchJob, job);
    job->result = answer(job);
}

static void destroy_job(Job *base)
{
    SearchJob *job = CONTAINER_OF(base, SearchJob, job);
    forget(&job->catalog);
    VEC_DEINIT(&job->matches);
    free(job);
}

static void finish_first(EventListing *listing, int code)
{
    SymbolizerRequest *requests = listing->requests.items;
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
        ListedEvent event = view(&listing->catalog, *index);
        search->found(search->context, &event);
    }
    finish_first(listing, job->result);
    while (listing->requests.count > 0 && submit_first(listing) < 0)
        finish_first(listing, -ENOMEM);
}

static int submit_first(EventListing *listing)
{
    SearchJob *job = malloc(sizeof(*job));
    if (!job)
        return -ENOMEM;
    *job = (SearchJob){
        .job = {.run = run_job, .finish = finish_job, .destroy = destroy_job},
        .listing = listing,
        .sys_path = listing->sys_path,
        .request = listing->requests.items[0],
    };
    job->catalog = listing->catalog;
    listing->catalog = (EventCatalog){0};
    pool_submit(listing->pool, &job->job);
    return 0;
}

static int on_mail(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                   void *context)
{
    mailbox_dispatch(context);
    return 0;
}

static int start_thread(EventListing *listing)
{
    if (!listing->mailbox)
        TRY(mailbox_new(&listing->mailbox));
    if (!listing->source)
        TRY(sd_event_add_io(listing->loop, &listing->source, mailbox_fd(listing->mailbox), EPOLLIN,
                            on_mail, listing->mailbox));
    if (!listing->pool)
        TRY(pool_new(&listing->pool, "events", 1, listing->mailbox));
    pool_tend(listing->pool);
    return 0;
}

int event_listing_new(EventListing **out, sd_event *loop, const char *sys_path)
{
    EventListing *listing = malloc(sizeof(*listing));
    if (!listing)
        return -ENOMEM;
    *listing = (EventListing){.loop = loop, .sys_path = sys_path};
    *out = listing;
    return 0;
}

void event_listing_free(EventListing *listing)
{
    if (!listing)
        return;
    if (listing->pool)
        pool_free(listing->pool, NS_PER_S);
    sd_event_source_disable_unref(listing->source);
    if (listing->mailbox)
        mailbox_free(listing->mailbox);
    while (listing->requests.count > 0)
        finish_first(listing, -ECANCELED);
    VEC_DEINIT(&listing->requests);
    forget(&listing->catalog);
    free(listing);
}

int event_listing_search(EventListing *listing, const EventSearch *search)
{
    SymbolizerRequest request = {.search = *search};
    if (strlen(search->pattern) >= sizeof(request.pattern))
        return -ENAMETOOLONG;
    strcpy(request.pattern, search->pattern);

    if (listing->requests.count >= (search->trusted ? 2 * WAITING_MAX : WAITING_MAX))
        return -EAGAIN;
    TRY(start_thread(listing));
    TRY(VEC_PUSH(&listing->requests, request));
    int r = listing->requests.count == 1 ? submit_first(listing) : 0;
    if (r < 0)
        listing->requests.count = 0;
    return r;
}
