#include "daemon/processes/ancestors.h"

#include "common/base/text.h"

pid_t processes_living_ancestor(const Processes *processes, const ProcessImage *image)
{
    for (int i = 0; i < ANCESTRY_MAX && image; i++) {
        pid_t parent_pid = image->parent_pid;
        image = processes_find(processes, parent_pid);
        if (!image || image->ended_ns == 0)
            return parent_pid;
    }
    return 0;
}

/*
 * A scan tells that a process is a fork, but not of which program: its parent may have called exec
 * since, or have adopted it. The one that forked it has the same program at the same addresses.
 */
static bool looks_forked_from(const ProcessImage *image, const ProcessImage *parent)
{
    const Maps *ours = image->maps, *theirs = parent ? parent->maps : NULL;
    if (!ours || !theirs || ours->count == 0 || theirs->count == 0 || !image->exe || !parent->exe)
        return false;
    return text_equal(image->exe, parent->exe) &&
           ours->mappings[0].start == theirs->mappings[0].start &&
           ours->mappings[ours->count - 1].start == theirs->mappings[theirs->count - 1].start;
}

void processes_list_ancestors(const Processes *processes, const ProcessImage *image,
                              ForkedFrom *out)
{
    memcpy(out, image->forked_from, sizeof(image->forked_from));
    for (size_t i = 0; i < JIT_ANCESTORS && image; i++) {
        const ProcessImage *parent = processes_find(processes, image->parent_pid);
        if (image->born_ns == 0 && image->scanned_as_fork && looks_forked_from(image, parent))
            out[i] = (ForkedFrom){parent->pid, parent->started_ns,
                                  image->started_ns - processes->epoch_ns};
        image = parent && parent->pid == out[i].pid ? parent : NULL;
    }
}

/* NULL unless the table has the very image that forked it or, for a scanned one, had it then. */
static ProcessImage *parent_of(const Processes *processes, const ProcessImage *image)
{
    ProcessImage *parent = processes_find(processes, image->parent_pid);
    if (!parent || parent->pid <= 0 || !processes_is_current(processes, parent))
        return NULL;
    return parent->born_ns <= (image->forked_ns ?: image->synced_ns) ? parent : NULL;
}

void processes_find_parents(const Processes *processes, ProcessImage *image)
{
    ProcessImage *chain[ANCESTRY_MAX];
    size_t count = 0;
    for (; image && count < ANCESTRY_MAX; image = parent_of(processes, image)) {
        chain[count++] = image;
        if (!lineage_lacks_parents(image->lineage))
            break;
    }
    for (; count > 1; count--)
        image_set_parent(chain[count - 2], chain[count - 1]);
}
