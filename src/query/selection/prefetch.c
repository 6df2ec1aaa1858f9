/* File i is read into slot i % SLOTS, and only once the consumer has let go of file i - ahead. */
#include "query/selection/prefetch.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>

enum {
    THREADS_MAX = 8, /* more would only wait for the consumer, each with a profile in memory */
    SLOTS = 2 * THREADS_MAX,
};

/* malloc keeps this much between files. Faulting it in again would cost a sixth of the time. */
#define HEAP_KEPT_BYTES (16 * MIB)

typedef struct Slot {
    ParsedFile parsed;
    bool ready;
} Slot;

struct Prefetch {
    const FileList *list;
    SnapshotParser *parser;
    pthread_t threads[THREADS_MAX];
    size_t thread_count;
    size_t ahead;
    size_t taken;

    pthread_mutex_t lock; /* of all that follows, but for the content of the slots */
    pthread_cond_t changed;
    size_t claimed, released;
    bool stopping;
    Slot slots[SLOTS];
};

static void fetch(Prefetch *prefetch, size_t file)
{
    ParsedFile *parsed = &prefetch->slots[file % SLOTS].parsed;
    parsed->error.text[0] = '\0';
    AUTO_CLOSE int fd = snapshot_file_open(&prefetch->list->files.items[file], &parsed->error);
    parsed->status = fd < 0 ? fd : prefetch->parser(fd, &parsed->profile, &parsed->error);
}

/* Called with the lock. Returns false if no file may be claimed now. */
static bool work_once(Prefetch *prefetch)
{
    size_t file = prefetch->claimed;
    if (file == prefetch->list->files.count || file == prefetch->released + prefetch->ahead)
        return false;
    prefetch->claimed++;
    pthread_mutex_unlock(&prefetch->lock);
    fetch(prefetch, file);
    pthread_mutex_lock(&prefetch->lock);
    prefetch->slots[file % SLOTS].ready = true;
    pthread_cond_broadcast(&prefetch->changed);
    return true;
}

static void *work(void *context)
{
    Prefetch *prefetch = context;
    pthread_mutex_lock(&prefetch->lock);
    while (!prefetch->stopping)
        if (!work_once(prefetch))
            pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    pthread_mutex_unlock(&prefetch->lock);
    return NULL;
}

static size_t usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : THREADS_MAX;
}

int prefetch_new(const FileList *list, SnapshotParser *parser, Prefetch **out)
{
    Prefetch *prefetch = TRY_ALLOC(malloc(sizeof(*prefetch)));
    size_t readers = MIN(MIN(usable_cpus(), (size_t)THREADS_MAX), MAX(list->files.count, 1));
    *prefetch = (Prefetch){
        .list = list,
        .parser = parser,
        .ahead = 2 * readers,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    mallopt(M_TOP_PAD, HEAP_KEPT_BYTES);
    mallopt(M_MMAP_THRESHOLD, HEAP_KEPT_BYTES);

    /* The consumer is a reader too, so a thread that cannot start costs only time. */
    while (prefetch->thread_count + 1 < readers &&
           pthread_create(&prefetch->threads[prefetch->thread_count], NULL, work, prefetch) == 0)
        prefetch->thread_count++;
    *out = prefetch;
    return 0;
}

void prefetch_free(Prefetch *prefetch)
{
    pthread_mutex_lock(&prefetch->lock);
    prefetch->stopping = true;
    pthread_cond_broadcast(&prefetch->changed);
    pthread_mutex_unlock(&prefetch->lock);
    for (size_t i = 0; i < prefetch->thread_count; i++)
        pthread_join(prefetch->threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++)
        profile_deinit(&prefetch->slots[i].parsed.profile);
    free(prefetch);
}

ParsedFile *prefetch_next(Prefetch *prefetch)
{
    if (prefetch->taken > 0)
        profile_deinit(&prefetch->slots[(prefetch->taken - 1) % SLOTS].parsed.profile);
    Slot *slot = &prefetch->slots[prefetch->taken % SLOTS];

    pthread_mutex_lock(&prefetch->lock);
    prefetch->released = prefetch->taken++;
    pthread_cond_broadcast(&prefetch->changed);
    while (!slot->ready)
        if (!work_once(prefetch))
            pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    slot->ready = false;
    pthread_mutex_unlock(&prefetch->lock);
    return &slot->parsed;
}
