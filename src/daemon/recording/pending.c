#include "daemon/recording/pending.h"

#include <malloc.h>

#include "common/unwind/architecture.h"

/*
 * A burst, as at the start, would otherwise stay resident. At a high rate one follows another, and
 * each would have to fault in the pages that the last gave back.
 */
#define TRIM_AFTER_BYTES (8 * MIB)
#define TRIM_AFTER_NS (2 * NS_PER_S)

void pending_deinit(PendingSamples *pending)
{
    while (pending->oldest)
        pending_remove_after(pending, NULL);
}

static const void *copy_words(uint64_t **room, const void *data, size_t size)
{
    if (!data)
        return NULL;
    const void *copy = memcpy(*room, data, size);
    *room += size / sizeof(**room);
    return copy;
}

int pending_add(PendingSamples *pending, const AttributedSample *attributed, uint64_t now_ns)
{
    const Sample *sample = &attributed->sample;
    size_t chain_bytes = sample->chain_length * sizeof(uint64_t);
    size_t register_bytes =
        sample->registers ? architecture_native()->sample.count * sizeof(uint64_t) : 0;
    size_t script_bytes = sample->script ? script_stack_bytes(sample->script) : 0;
    size_t bytes =
        sizeof(PendingSample) + chain_bytes + register_bytes + script_bytes + sample->stack_bytes;
    /* All threads' waits come at once, and must leave room for the samples on a CPU. */
    size_t max_bytes = attributed->wait ? pending->max_bytes / 2 : pending->max_bytes;
    PendingSample *added = pending->bytes + bytes <= max_bytes ? malloc(bytes) : NULL;
    if (!added)
        return -ENOMEM;

    *added = (PendingSample){.attributed = *attributed, .since_ns = now_ns, .bytes = bytes};
    Sample *copy = &added->attributed.sample;
    uint64_t *room = added->words;
    copy->chain = copy_words(&room, sample->chain, chain_bytes);
    copy->registers = copy_words(&room, sample->registers, register_bytes);
    copy->script = copy_words(&room, sample->script, script_bytes);
    copy->stack = copy_words(&room, sample->stack, sample->stack_bytes);

    attributed->image->references++;
    wait_ref(attributed->wait);
    maps_ref(attributed->maps);
    maps_ref(attributed->kernel_code);
    attributed->window->pending_samples++;

    *(pending->newest ? &pending->newest->newer : &pending->oldest) = added;
    pending->newest = added;
    pending->bytes += bytes;
    pending->peak_bytes = MAX(pending->peak_bytes, pending->bytes);
    if (pending->bytes > TRIM_AFTER_BYTES)
        pending->burst_ns = now_ns;
    return 0;
}

void pending_remove_after(PendingSamples *pending, PendingSample *older)
{
    PendingSample **link = older ? &older->newer : &pending->oldest;
    PendingSample *removed = *link;
    *link = removed->newer;
    if (pending->newest == removed)
        pending->newest = older;
    pending->bytes -= removed->bytes;

    AttributedSample *attributed = &removed->attributed;
    attributed->window->pending_samples--;
    maps_unref(attributed->maps, &pending->processes->files);
    maps_unref(attributed->kernel_code, &pending->processes->files);
    processes_unref(pending->processes, attributed->image);
    wait_unref(attributed->wait);
    free(removed);
}

void pending_trim(PendingSamples *pending, uint64_t now_ns)
{
    if (pending->peak_bytes - pending->bytes > TRIM_AFTER_BYTES &&
        now_ns - pending->burst_ns >= TRIM_AFTER_NS) {
        pending->peak_bytes = pending->bytes;
        malloc_trim(0);
    }
}
