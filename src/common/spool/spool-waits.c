#include "common/spool/spool-waits.h"

#include "common/spool/wait-kind.h"

void wait_loader_deinit(WaitLoader *loader)
{
    VEC_DEINIT(&loader->targets);
    VEC_DEINIT(&loader->kinds);
    index_deinit(&loader->kind_index);
}

int wait_loader_read_event(WaitLoader *loader, Cursor *in)
{
    ProfileEvent event = {.kind = SAMPLE_WAITING, .frequency_hz = cursor_number32(in)};
    if (event.frequency_hz == 0)
        return -EBADMSG;
    event.name = TRY(profile_add_text(loader->profile, EVENT_WAITING));
    event.unit = TRY(profile_add_text(loader->profile, UNIT_NANOSECONDS));
    loader->event_plus_one = TRY(profile_add_event(loader->profile, &event)) + 1;
    return 0;
}

int wait_loader_read_target(WaitLoader *loader, Cursor *in)
{
    Cursor text = cursor_blob(in);
    StringId target = TRY(
        strings_add_sized(&loader->profile->catalog.strings, (const char *)text.next, text.left));
    return VEC_PUSH(&loader->targets, target);
}

int wait_loader_event(const WaitLoader *loader)
{
    return loader->event_plus_one > 0 ? (int)loader->event_plus_one - 1 : -EBADMSG;
}

static int find_kind(WaitLoader *loader, uint32_t stack, WaitState state)
{
    KnownKind wanted = {.stack = stack, .state = state};
    size_t key_bytes = offsetof(KnownKind, kind);
    uint64_t hash = hash_bytes(&wanted, key_bytes);
    INDEX_FOREACH (i, &loader->kind_index, hash)
        if (memcmp(&loader->kinds.items[i], &wanted, key_bytes) == 0)
            return (int)loader->kinds.items[i].kind;

    wanted.kind = wait_classify(loader->profile, &loader->profile->stacks.items[stack], state);
    TRY(INDEX_PUSH(&loader->kind_index, hash, &loader->kinds, wanted));
    return (int)wanted.kind;
}

int wait_loader_read_key(WaitLoader *loader, Cursor *in, EntryKey *key)
{
    WaitState state;
    state.task = (uint8_t)cursor_number(in, UINT8_MAX);
    state.syscall = (uint8_t)cursor_number(in, UINT8_MAX);
    state.file_type = (uint8_t)cursor_number(in, UINT8_MAX);
    state.flags = (uint8_t)cursor_number(in, UINT8_MAX);
    size_t target = cursor_number(in, loader->targets.count);
    TRY(cursor_status(in));

    key->event = TRY(wait_loader_event(loader));
    key->cpu = CPU_ANY;
    key->wait = TRY(find_kind(loader, key->stack, state));
    key->on = target > 0 ? loader->targets.items[target - 1] : 0;
    return 0;
}

int wait_loader_finish(WaitLoader *loader)
{
    if (loader->event_plus_one == 0)
        return 0;
    CpuCount total = {.event = loader->event_plus_one - 1};
    VEC_FOREACH (entry, &loader->profile->entries)
        total.samples += entry->key.event == total.event ? entry->count.samples : 0;
    VEC_FOREACH (loss, &loader->profile->losses)
        total.lost += loss->key.event == total.event ? loss->samples : 0;
    TRY(profile_add_cpu(loader->profile, &total));
    return 0;
}
