/* Profile i goes to slot i % SLOTS, and only once the consumer has let go of profile i - ahead. */
#include "query/selection/prefetch.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>

enum {
    THREADS_MAX = 8, /* more would only wait for the consumer, each with a profile in memory */
    SLOTS = 2 * THREADS_MAX,
};

/* malloc keeps this much between profiles. Faulting it in again would cost a sixth of the time. */
#define HEAP_KEPT_BYTES (16 * MIB)

typedef struct Slot {
    Loaded loaded;
    bool ready;
} Slot;

struct Prefetch {
    size_t count;
    ProfileLoader *load;
    const void *context;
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

static void fetch(Prefetch *prefetch, size_t position)
{
    Loaded *loaded = &prefetch->slots[position % SLOTS].loaded;
    loaded->error.text[0] = '\0';
    loaded->status = prefetch->load(prefetch->context, position, &loaded->profile, &loaded->error);
}

/* Called with the lock. Returns false if none may be claimed now. */
static bool work_once(Prefetch *prefetch)
{
    size_t position = prefetch->claimed;
    if (position == prefetch->count || position == prefetch->released + prefetch->ahead)
        return false;
    prefetch->claimed++;
    pthread_mutex_unlock(&prefetch->lock);
    fetch(prefetch, position);
    pthread_mutex_lock(&prefetch->lock);
    prefetch->slots[position % SLOTS].ready = true;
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

int prefetch_new(size_t count, ProfileLoader *load, const void *context, Prefetch **out)
{
    Prefetch *prefetch = TRY_ALLOC(malloc(sizeof(*prefetch)));
    size_t readers = MIN(MIN(usable_cpus(), (size_t)THREADS_MAX), MAX(count, 1));
    *prefetch = (Prefetch){
        .count = count,
        .load = load,
        .context = context,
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
        profile_deinit(&prefetch->slots[i].loaded.profile);
    free(prefetch);
}

Loaded *prefetch_next(Prefetch *prefetch)
{
    if (prefetch->taken > 0)
        profile_deinit(&prefetch->slots[(prefetch->taken - 1) % SLOTS].loaded.profile);
    Slot *slot = &prefetch->slots[prefetch->taken % SLOTS];

    pthread_mutex_lock(&prefetch->lock);
    prefetch->released = prefetch->taken++;
    pthread_cond_broadcast(&prefetch->changed);
    while (!slot->ready)
        if (!work_once(prefetch))
            pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    slot->ready = false;
    pthread_mutex_unlock(&prefetch->lock);
    return &slot->loaded;
}
