#include "export/xml/random-profile.h"

#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/profile/frames.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"

static StringId random_text(Random *random, Profile *profile)
{
    static const char *const texts[] = {"main",     "a<b>&\"c'",     "größe", "cut\xc3",
                                        "\x01\xff", " two  spaces ", "&amp;", ""};
    return OK(profile_add_text(profile, texts[random_below(random, ARRAY_LEN(texts))]));
}

static uint32_t random_location(Random *random, Profile *profile)
{
    Symbol symbol = {.size = 3, .address = random_below(random, 2) * UINT64_MAX};
    symbol.module =
        OK(random_below(random, 2) ? catalog_add_module(&profile->catalog, "/a&b", "0f")
                                   : catalog_add_module(&profile->catalog, "[jit]", NULL));
    symbol.name = random_text(random, profile);
    symbol.file = random_text(random, profile);
    symbol.resolved = random_below(random, 2);
    symbol.code = symbol.address ? (uint8_t[]){0, 0xab, 0xff} : NULL;
    Location location = {.symbol = OK(catalog_add_symbol(&profile->catalog, &symbol))};
    location.offset = random_below(random, 3);
    location.line = random_below(random, 3);
    location.file = random_text(random, profile);
    location.inlined_count = random_below(random, 3);
    Inlined inlined[2] = {{random_text(random, profile), 0, 7}, {symbol.name, location.file, 0}};
    return OK(catalog_add_location(&profile->catalog, &location, inlined));
}

static void add_random_entry(Random *random, Profile *profile)
{
    static const char *const cgroups[] = {"", "/a.service", "/b.service"};
    Process process = {.pid = 1 + random_below(random, 3), .name = random_text(random, profile)};
    Thread thread = {.process = OK(profile_add_process(profile, &process)),
                     .tid = random_below(random, 2)};
    uint32_t frames[4];
    for (size_t i = 0; i < ARRAY_LEN(frames); i++)
        frames[i] = random_below(random, profile->catalog.locations.count);

    EntryKey key = {.thread = OK(profile_add_thread(profile, &thread))};
    key.cgroup = OK(profile_add_text(profile, cgroups[random_below(random, ARRAY_LEN(cgroups))]));
    key.event = random_below(random, 2);
    key.cpu = key.event == 0 ? CPU_ANY : (int32_t)random_below(random, 2);
    size_t depth = 1 + random_below(random, ARRAY_LEN(frames));
    key.stack = OK(profile_add_stack(profile, frames, depth, random_below(random, 2)));
    Count count = {1 + random_below(random, 9), random_below(random, 1000), 0};
    uint32_t entry = OK(profile_add_entry(profile, &key, count));
    OK(profile_add_cpu(
        profile,
        &(CpuCount){.event = key.event, .cpu = MAX(key.cpu, 0), .samples = count.samples}));
    for (uint64_t i = random_below(random, count.samples + 1); i > 0; i--)
        OK(VEC_PUSH(&profile->buckets, (TimeBucket){entry, random_below(random, RANDOM_SECONDS),
                                                    count_slice(count, i - 1, i)}));
}

void random_profile(Random *random, uint64_t window, size_t entries, Profile *profile)
{
    profile->start_ns = RANDOM_START_NS + window * RANDOM_SECONDS * NS_PER_S;
    profile->end_ns = profile->start_ns + RANDOM_SECONDS * NS_PER_S;
    OK(VEC_PUSH(&profile->sources,
                (Source){.start_ns = profile->start_ns, .end_ns = profile->end_ns}));
    StringId unit = OK(profile_add_text(profile, UNIT_EVENTS));
    OK(profile_add_event(profile, &(ProfileEvent){OK(profile_add_text(profile, "a")), unit, 49, 0,
                                                  .kind = SAMPLE_ON_CPU}));
    OK(profile_add_event(profile, &(ProfileEvent){OK(profile_add_text(profile, "b")), unit, 0, 7,
                                                  .kind = SAMPLE_ON_CPU}));
    for (size_t i = 0; i < entries / 4 + 1; i++)
        random_location(random, profile);
    for (size_t i = 0; i < entries; i++)
        add_random_entry(random, profile);
}

static uint64_t mix_text(uint64_t hash, const Profile *profile, StringId id)
{
    return hash_pair(hash,
                     hash_bytes(profile_text(profile, id), strlen(profile_text(profile, id))));
}

static uint64_t entry_digest(const Profile *profile, const ProfileEntry *entry)
{
    const Thread *thread = &profile->threads.items[entry->key.thread];
    const Process *process = &profile->processes.items[thread->process];
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    uint64_t hash = hash_pair(hash_pair(process->pid, thread->tid),
                              hash_pair(entry->key.cpu, stack->truncated));
    hash = mix_text(mix_text(hash, profile, process->name), profile,
                    profile->events.items[entry->key.event].name);
    hash = mix_text(hash, profile, entry->key.cgroup);
    const uint32_t *locations = profile_frames(profile, stack);
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t levels = location_frame_count(&profile->catalog.locations.items[locations[i]]);
        for (uint32_t level = 0; level < levels; level++) {
            Frame frame = location_frame(&profile->catalog, locations[i], level);
            const Symbol *symbol = &profile->catalog.symbols.items[frame.symbol];
            hash = mix_text(mix_text(hash, profile, frame.name), profile, frame.file);
            hash = mix_text(hash, profile, profile->catalog.modules.items[frame.module].name);
            hash = hash_pair(hash_pair(hash, frame.line),
                             profile->catalog.locations.items[frame.location].offset);
            hash = hash_pair(hash_pair(hash, symbol->address), symbol->resolved);
            hash = hash_pair(hash, symbol->code ? hash_bytes(symbol->code, symbol->size) : 0);
        }
    }
    return hash;
}

uint64_t profile_digest(const Profile *profile)
{
    uint64_t digest = 0;
    VEC_FOREACH (entry, &profile->entries) {
        uint64_t hash = entry_digest(profile, entry);
        digest += hash * entry->count.samples + hash_pair(hash, 1) * entry->count.weight;
    }
    VEC_FOREACH (bucket, &profile->buckets)
        digest += bucket->count.samples *
                  hash_pair(entry_digest(profile, &profile->entries.items[bucket->entry]),
                            profile->start_ns / NS_PER_S + bucket->second);
    return digest;
}

int write_valid(const Profile *profile, bool gzip)
{
    int fd = OK(memfd_create("profile", MFD_CLOEXEC));
    OK(xml_write(profile, fd, gzip ? COMPRESSION_GZIP : COMPRESSION_NONE, NULL));
    OK(lseek(fd, 0, SEEK_SET));
    CLEANUP(profile_deinit) Profile read = {0};
    Error error = {0};
    ck_assert_msg(xml_validate(fd, &read, &(bool){false}, &error) == 0, "%s", error.text);
    ck_assert_uint_eq(profile_digest(&read), profile_digest(profile));
    OK(lseek(fd, 0, SEEK_SET));
    return fd;
}
