#include "common/profile/profile.h"

#include <assert.h>
#include <string.h>

void profile_deinit(Profile *profile)
{
    catalog_deinit(&profile->catalog);
    VEC_DEINIT(&profile->sources);
    VEC_DEINIT(&profile->labels);
    VEC_DEINIT(&profile->events);
    VEC_DEINIT(&profile->cpus);
    VEC_DEINIT(&profile->losses);
    VEC_DEINIT(&profile->processes);
    VEC_DEINIT(&profile->threads);
    VEC_DEINIT(&profile->stacks);
    VEC_DEINIT(&profile->frames);
    VEC_DEINIT(&profile->entries);
    VEC_DEINIT(&profile->buckets);
    VEC_DEINIT(&profile->cumulative);
    VEC_DEINIT(&profile->usage);
    index_deinit(&profile->cpu_index);
    index_deinit(&profile->loss_index);
    index_deinit(&profile->process_index);
    index_deinit(&profile->thread_index);
    index_deinit(&profile->stack_index);
    index_deinit(&profile->entry_index);
    index_deinit(&profile->cumulative_index);
    *profile = (Profile){0};
}

int profile_add_event(Profile *profile, const ProfileEvent *event)
{
    VEC_FOREACH (known, &profile->events) {
        if (known->kind != event->kind || known->name != event->name || known->unit != event->unit)
            continue;
        known->lacks_samples |= event->lacks_samples;
        return (int)(known - profile->events.items);
    }
    TRY(VEC_PUSH(&profile->events, *event));
    return (int)profile->events.count - 1;
}

int profile_add_cpu(Profile *profile, const CpuCount *cpu)
{
    uint64_t hash = hash_pair(hash_pair(cpu->event, cpu->source), cpu->cpu);
    INDEX_FOREACH (i, &profile->cpu_index, hash) {
        CpuCount *known = &profile->cpus.items[i];
        if (known->event == cpu->event && known->source == cpu->source && known->cpu == cpu->cpu) {
            known->samples += cpu->samples;
            known->lost += cpu->lost;
            known->throttled += cpu->throttled;
            return (int)i;
        }
    }
    return INDEX_PUSH(&profile->cpu_index, hash, &profile->cpus, *cpu);
}

int profile_add_loss(Profile *profile, const Loss *loss)
{
    uint64_t hash = hash_bytes(&loss->key, sizeof(loss->key));
    INDEX_FOREACH (i, &profile->loss_index, hash) {
        Loss *known = &profile->losses.items[i];
        if (memcmp(&known->key, &loss->key, sizeof(loss->key)) == 0) {
            loss_add(known, loss);
            return (int)i;
        }
    }
    return INDEX_PUSH(&profile->loss_index, hash, &profile->losses, *loss);
}

bool profile_has_sampled(const Profile *profile, uint32_t source, uint32_t event)
{
    VEC_FOREACH (cpu, &profile->cpus)
        if (cpu->source == source && (event == EVENT_ANY || cpu->event == event))
            return true;
    return false;
}

Lacks profile_lacks(const Profile *profile)
{
    VEC_FOREACH (event, &profile->events)
        if (event->lacks_samples)
            return profile->lacks | LACKS_SAMPLES;
    return profile->lacks;
}

void profile_sum_sources(const Profile *profile, SourceTotals *totals)
{
    size_t events = profile->events.count;
    VEC_FOREACH (cpu, &profile->cpus) {
        totals[cpu->source * events + cpu->event].samples += cpu->samples;
        totals[cpu->source * events + cpu->event].lost += cpu->lost;
    }
    VEC_FOREACH (loss, &profile->losses) {
        totals[loss->key.source * events + loss->key.event].placed += loss->samples;
        totals[loss->key.source * events + loss->key.event].throttled_ns += loss->throttled_ns;
    }
}

static bool process_equal(const Process *a, const Process *b)
{
    return a->source == b->source && a->pid == b->pid && a->started_ns == b->started_ns &&
           a->name == b->name && a->exe == b->exe &&
           (a->pid != PID_MERGED || memcmp(&a->lineage, &b->lineage, sizeof(Lineage)) == 0);
}

int profile_add_process(Profile *profile, const Process *process)
{
    uint64_t program = (uint64_t)process->exe << 32 | process->name;
    uint64_t hash = hash_pair(hash_pair(process->source, process->pid),
                              hash_pair(process->started_ns, program));
    INDEX_FOREACH (i, &profile->process_index, hash) {
        Process *known = &profile->processes.items[i];
        if (process_equal(known, process)) {
            uint32_t added = MIN(process->merged, UINT32_MAX - known->merged);
            known->merged += added;
            for (size_t kind = 0; kind < SAMPLE_KINDS; kind++)
                known->unsampled[kind] += MIN(process->unsampled[kind], added);
            return (int)i;
        }
    }
    return INDEX_PUSH(&profile->process_index, hash, &profile->processes, *process);
}

void profile_count_unsampled(Profile *profile)
{
    VEC_FOREACH (process, &profile->processes)
        if (process->pid != PID_MERGED)
            process->unsampled[SAMPLE_ON_CPU] = process->unsampled[SAMPLE_WAITING] = 1;
    VEC_FOREACH (entry, &profile->entries) {
        Process *process =
            &profile->processes.items[profile->threads.items[entry->key.thread].process];
        if (process->pid != PID_MERGED)
            process->unsampled[profile_kind_of(profile, entry)] = 0;
    }
}

int profile_add_thread(Profile *profile, const Thread *thread)
{
    uint64_t hash = hash_pair(thread->process, thread->tid);
    INDEX_FOREACH (i, &profile->thread_index, hash) {
        Thread *known = &profile->threads.items[i];
        if (known->process == thread->process && known->tid == thread->tid) {
            known->name = thread->name;
            return (int)i;
        }
    }
    return INDEX_PUSH(&profile->thread_index, hash, &profile->threads, *thread);
}

int profile_add_stack(Profile *profile, const uint32_t *locations, size_t depth, bool truncated)
{
    assert(depth > 0);
    size_t size = depth * sizeof(*locations);
    uint64_t hash = hash_bytes(locations, size) + truncated;
    INDEX_FOREACH (i, &profile->stack_index, hash) {
        const Stack *known = &profile->stacks.items[i];
        if (known->depth == depth && known->truncated == truncated &&
            memcmp(profile_frames(profile, known), locations, size) == 0)
            return (int)i;
    }

    if (profile->frames.count + depth > UINT32_MAX)
        return -ENOMEM;
    Stack stack = {(uint32_t)profile->frames.count, (uint32_t)depth & INT32_MAX, truncated};
    TRY(VEC_APPEND(&profile->frames, locations, depth));
    return INDEX_PUSH(&profile->stack_index, hash, &profile->stacks, stack);
}

void profile_swap_stacks(Profile *a, Profile *b)
{
    SWAP(a->stacks, b->stacks);
    SWAP(a->frames, b->frames);
    SWAP(a->stack_index, b->stack_index);
}

int profile_add_entry(Profile *profile, const EntryKey *key, Count count)
{
    uint64_t hash = hash_bytes(key, sizeof(*key));
    INDEX_FOREACH (i, &profile->entry_index, hash) {
        ProfileEntry *known = &profile->entries.items[i];
        if (memcmp(&known->key, key, sizeof(*key)) == 0) {
            count_add(&known->count, count);
            return (int)i;
        }
    }
    return INDEX_PUSH(&profile->entry_index, hash, &profile->entries, (ProfileEntry){*key, count});
}

int profile_add_cumulative(Profile *profile, const Cumulative *cumulative)
{
    uint64_t hash = hash_pair((uint64_t)cumulative->thread << 32 | cumulative->location,
                              (uint64_t)cumulative->cgroup << 32 | cumulative->event);
    INDEX_FOREACH (i, &profile->cumulative_index, hash) {
        Cumulative *known = &profile->cumulative.items[i];
        if (known->thread == cumulative->thread && known->event == cumulative->event &&
            known->cgroup == cumulative->cgroup && known->location == cumulative->location &&
            known->of_module == cumulative->of_module && known->wait == cumulative->wait &&
            known->serves_script == cumulative->serves_script) {
            count_add(&known->count, cumulative->count);
            return (int)i;
        }
    }
    return INDEX_PUSH(&profile->cumulative_index, hash, &profile->cumulative, *cumulative);
}

bool location_is_thinned(const Catalog *catalog, uint32_t position)
{
    const Symbol *symbol = &catalog->symbols.items[catalog->locations.items[position].symbol];
    return !symbol->resolved && strcmp(catalog_text(catalog, symbol->name), NAME_THINNED) == 0;
}

bool profile_stack_is_thinned(const Profile *profile, const Stack *stack)
{
    for (uint32_t i = 1; i < stack->depth; i++)
        if (location_is_thinned(&profile->catalog, profile_frames(profile, stack)[i]))
            return true;
    return false;
}

uint64_t share_of(uint64_t value, uint64_t part, uint64_t whole)
{
    unsigned __int128 share = whole == 0 ? 0 : (unsigned __int128)value * part / whole;
    return (uint64_t)MIN(share, (unsigned __int128)INT64_MAX);
}

Count count_slice(Count whole, uint64_t first, uint64_t end)
{
    assert(first <= end && end <= whole.samples);
    return (Count){.samples = end - first,
                   .weight = share_of(whole.weight, end, whole.samples) -
                             share_of(whole.weight, first, whole.samples),
                   .missed = share_of(whole.missed, end, whole.samples) -
                             share_of(whole.missed, first, whole.samples)};
}

uint64_t profile_hash_text(const Profile *profile, StringId id)
{
    const char *text = profile_text(profile, id);
    return stable_hash_bytes(text, strlen(text));
}

uint64_t profile_fingerprint(const Profile *profile)
{
    uint64_t hash = 0;
    VEC_FOREACH (source, &profile->sources) {
        hash = stable_hash_pair(stable_hash_pair(hash, source->start_ns), source->end_ns);
        hash = stable_hash_pair(hash, profile_hash_text(profile, source->host));
        hash = stable_hash_pair(hash, profile_hash_text(profile, source->machine_id));
        hash = stable_hash_pair(hash, profile_hash_text(profile, source->boot_id));
    }
    /* Waiting has no fixed place among the events, so it counts only through its entries. */
    VEC_FOREACH (event, &profile->events)
        if (event->kind == SAMPLE_ON_CPU)
            hash = stable_hash_pair(hash, profile_hash_text(profile, event->name));
    VEC_FOREACH (cpu, &profile->cpus)
        if (profile->events.items[cpu->event].kind == SAMPLE_ON_CPU)
            hash = stable_hash_pair(hash, cpu->samples);
    VEC_FOREACH (label, &profile->labels)
        hash += stable_hash_pair(profile_hash_text(profile, label->key),
                                 profile_hash_text(profile, label->value));
    VEC_FOREACH (entry, &profile->entries)
        hash += entry->count.weight +
                entry->count.samples * stable_hash_pair(1, profile_process_of(profile, entry)->pid);
    return hash;
}
