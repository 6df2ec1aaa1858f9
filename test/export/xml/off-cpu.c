/* Waits, usage and lineage in the XML. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "export/xml/random-profile.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"

#define FIXTURE "fixtures/snapshot-1.1-waiting.xml"

static StringId random_text(Random *random, Profile *profile)
{
    static const char *const texts[] = {"", "/a.service", "/<b>&\"c'", "[::1]:80"};
    return OK(profile_add_text(profile, texts[random_below(random, ARRAY_LEN(texts))]));
}

/* Half of them are processes that never ran. */
static uint32_t random_process(Random *random, Profile *profile)
{
    if (profile->processes.count > 0 && random_below(random, 2))
        return random_below(random, profile->processes.count);
    Process process = {.pid = 100 + random_below(random, 9), .parent_pid = random_below(random, 3)};
    process.lineage = (Lineage){random_below(random, 3), random_text(random, profile),
                                random_text(random, profile), random_text(random, profile)};
    process.arguments = random_text(random, profile);
    return OK(profile_add_process(profile, &process));
}

static void add_wait(Random *random, Profile *profile, uint32_t event)
{
    Thread thread = {random_process(random, profile), random_below(random, 3), 0};
    EntryKey key = {.thread = OK(profile_add_thread(profile, &thread)), .event = event};
    key.cpu = CPU_ANY;
    key.cgroup = random_text(random, profile);
    key.wait = 1 + random_below(random, WAIT_KINDS - 1);
    key.on = random_text(random, profile);
    uint32_t frames[] = {random_below(random, profile->catalog.locations.count), 0};
    key.stack = OK(
        profile_add_stack(profile, frames, 1 + random_below(random, 2), random_below(random, 2)));
    Count count = {1, random_below(random, NS_PER_S), 0};
    uint32_t entry = OK(profile_add_entry(profile, &key, count));
    OK(VEC_PUSH(&profile->buckets,
                (TimeBucket){entry, random_below(random, RANDOM_SECONDS), count}));
    OK(profile_add_cpu(profile, &(CpuCount){.event = event, .samples = 1}));
}

static void add_usage(Random *random, Profile *profile, uint64_t start_ms, uint64_t end_ms)
{
    static const uint64_t values[] = {0, 0, 1, 500000, 500000, 2000000, UINT64_MAX};
    Usage usage = {.scope = random_below(random, USAGE_OF_PROCESS + 1)};
    usage.cgroup = usage.scope == USAGE_OF_MACHINE ? 0 : random_text(random, profile);
    usage.process = usage.scope == USAGE_OF_PROCESS ? random_process(random, profile) : 0;
    usage.start_ns = profile->start_ns + start_ms * NS_PER_MS;
    usage.end_ns = profile->start_ns + end_ms * NS_PER_MS;
    for (Resource resource = 0; resource < RESOURCES; resource++)
        if (random_below(random, 8) > 0)
            usage_set(&usage, resource, values[random_below(random, ARRAY_LEN(values))]);
    OK(VEC_PUSH(&profile->usage, usage));
}

static void add_off_cpu(Random *random, Profile *profile, size_t count)
{
    ProfileEvent waiting = {OK(profile_add_text(profile, EVENT_WAITING)),
                            OK(profile_add_text(profile, UNIT_NANOSECONDS)), 99, 0,
                            .kind = SAMPLE_WAITING};
    uint32_t event = OK(profile_add_event(profile, &waiting));
    OK(profile_add_cpu(profile, &(CpuCount){.event = event, .lost = 3, .throttled = 2}));
    OK(profile_add_loss(profile, &(Loss){.key = {event, .second = 4}, .samples = 3, .weight = 9}));
    uint64_t span_ms = RANDOM_SECONDS * NS_PER_S / NS_PER_MS;
    for (size_t i = 0; i < count; i++) {
        add_wait(random, profile, event);
        add_usage(random, profile, i * span_ms / count, (i + 1) * span_ms / count);
    }
}

static void describe_process(const Profile *profile, uint32_t position, Buffer *out)
{
    const Process *process = &profile->processes.items[position];
    const Lineage *lineage = &process->lineage;
    buffer_printf(out, "%u %u %u %s|%s|%s|%s ", process->pid, process->parent_pid,
                  lineage->uid_plus_one, profile_text(profile, lineage->user),
                  profile_text(profile, lineage->parent), profile_text(profile, lineage->ancestor),
                  profile_text(profile, process->arguments));
}

/* What profile_digest() may leave out. Order plays no part. */
static uint64_t digest_of_waits(const Profile *profile)
{
    uint64_t digest = 0;
    VEC_FOREACH (entry, &profile->entries) {
        CLEANUP(buffer_deinit) Buffer text = {0};
        describe_process(profile, profile->threads.items[entry->key.thread].process, &text);
        buffer_printf(&text, "%d %s", entry->key.wait, profile_text(profile, entry->key.on));
        digest += hash_bytes(text.data, text.size) * entry->count.weight;
    }
    return digest;
}

static void describe_usage(const Profile *profile, const Usage *usage, Buffer *out)
{
    if (usage->scope == USAGE_OF_PROCESS)
        describe_process(profile, usage->process, out);
    buffer_printf(out, "%d %s %x", usage->scope, profile_text(profile, usage->cgroup),
                  usage->known);
}

static void expect_same_usage(const Profile *read, const Profile *written)
{
    ck_assert_uint_eq(read->usage.count, written->usage.count);
    for (size_t i = 0; i < read->usage.count; i++) {
        const Usage *got = &read->usage.items[i];
        const Usage *expected = &written->usage.items[i];
        CLEANUP(buffer_deinit) Buffer got_text = {0};
        CLEANUP(buffer_deinit) Buffer expected_text = {0};
        describe_usage(read, got, &got_text);
        describe_usage(written, expected, &expected_text);
        ck_assert_str_eq(buffer_text(&got_text), buffer_text(&expected_text));
        ck_assert(got->start_ns == expected->start_ns && got->end_ns == expected->end_ns);
        ck_assert_mem_eq(got->values, expected->values, sizeof(got->values));
    }
}

START_TEST(all_is_written_valid_and_read_back_the_same)
{
    const size_t sizes[] = {0, 1, 2, 3, 7, 30, 300};
    Random random = random_seeded();
    for (size_t i = 0; i < 2 * ARRAY_LEN(sizes); i++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        random_profile(&random, 0, i % 2 * 40, &profile);
        add_off_cpu(&random, &profile, sizes[i / 2]);
        AUTO_CLOSE int fd = write_valid(&profile, false);
        CLEANUP(profile_deinit) Profile read = {0};
        OK(xml_read(fd, &read, NULL));

        ck_assert_uint_eq(digest_of_waits(&read), digest_of_waits(&profile));
        expect_same_usage(&read, &profile);
        const CpuCount *count = &read.cpus.items[read.cpus.count - 1];
        ck_assert_uint_eq(read.events.items[count->event].frequency_hz, 99);
        ck_assert(count->samples == sizes[i / 2] && count->lost == 3 && count->throttled == 2);
        const Loss *loss = &read.losses.items[read.losses.count - 1];
        ck_assert(loss->key.event == count->event && loss->key.second == 4 && loss->weight == 9);
    }
}
END_TEST

static void write_text(const Profile *profile, Buffer *out)
{
    AUTO_CLOSE int fd = write_valid(profile, false);
    char block[4 * KIB];
    for (size_t size; (size = OK(read(fd, block, sizeof(block)))) > 0;)
        buffer_append(out, block, size);
}

static void read_fixture(Profile *profile)
{
    AUTO_CLOSE int fd = OK(open(FIXTURE, O_RDONLY | O_CLOEXEC));
    OK(xml_read(fd, profile, NULL));
}

START_TEST(the_fixture_is_written_again_as_it_is_wherever_waiting_stands_among_the_events)
{
    CLEANUP(buffer_deinit) Buffer fixture = {0};
    OK(io_read_file(AT_FDCWD, FIXTURE, MIB, &fixture));
    CLEANUP(profile_deinit) Profile profile = {0};
    read_fixture(&profile);
    for (size_t round = 0; round < 2; round++) {
        CLEANUP(buffer_deinit) Buffer written = {0};
        write_text(&profile, &written);
        ck_assert_str_eq(buffer_text(&written), buffer_text(&fixture));

        ProfileEvent first = profile.events.items[0];
        profile.events.items[0] = profile.events.items[1];
        profile.events.items[1] = first;
        VEC_FOREACH (entry, &profile.entries)
            entry->key.event ^= 1;
        VEC_FOREACH (cpu, &profile.cpus)
            cpu->event ^= 1;
    }
}
END_TEST

START_TEST(limits_hold_for_each_interval_that_states_no_other)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    read_fixture(&profile);
    const Usage *first = &profile.usage.items[0];
    const Usage *second = &profile.usage.items[2];
    ck_assert(first->scope == USAGE_OF_CGROUP && second->scope == USAGE_OF_CGROUP);
    ck_assert_uint_eq(first->start_ns, profile.start_ns);
    ck_assert_uint_eq(first->end_ns, profile.start_ns + 9500 * NS_PER_MS);
    ck_assert_uint_eq(first->values[RESOURCE_CPU_LIMIT_MICROCORES], NO_LIMIT);
    ck_assert_uint_eq(second->values[RESOURCE_CPU_LIMIT_MICROCORES], 500000);
    ck_assert_uint_eq(first->values[RESOURCE_MEMORY_LIMIT_BYTES], 1024 * MIB);
    ck_assert(!usage_has(first, RESOURCE_READ_BYTES) && usage_has(second, RESOURCE_READ_BYTES));
}
END_TEST

START_TEST(the_header_says_that_waiting_was_sampled_and_leaves_out_usage)
{
    AUTO_CLOSE int fd = OK(open(FIXTURE, O_RDONLY | O_CLOEXEC));
    CLEANUP(profile_deinit) Profile header = {0};
    OK(xml_read_header(fd, &header, NULL));
    ck_assert_uint_eq(header.events.count, 2);
    ck_assert(header.events.items[1].kind == SAMPLE_WAITING && profile_has_sampled(&header, 0, 1));
    ck_assert_uint_eq(header.usage.count, 0);
}
END_TEST

START_TEST(a_fault_is_named)
{
    static const struct {
        const char *good, *bad, *message;
    } faults[] = {
        {"kind=\"disk\"", "kind=\"tape\"", "not a kind of wait"},
        {"frames=\"c2 c1\"", "frames=\"t1 c1\"", "no CallSite with the id \"t1\""},
        {"frames=\"c2 c1\"", "frames=\" \"", "a Wait has no frames"},
        {"at=\"12 13 14\"", "at=\"12*4\"", "more samples than its Wait"},
        {"seconds=\"19.5\"", "seconds=\"19.501\"", "a Usage lies outside its Source"},
        {"atMs=\"500\"", "atMs=\"499\"", "a Usage lies outside its Source"},
        {"cpuLimit=\"0.5\"", "cpuLimit=\"0,5\"", "not a number such as 0.5"},
        {"cpuLimit=\"0.5\"", "cpuLimit=\"99999999999999\"", "not a number such as 0.5"},
        {"uid=\"33\"", "uid=\"4294967295\"", "not a whole number in its range"},
    };
    CLEANUP(buffer_deinit) Buffer fixture = {0};
    OK(io_read_file(AT_FDCWD, FIXTURE, MIB, &fixture));
    const char *text = buffer_text(&fixture);
    for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
        const char *found = strstr(text, faults[i].good);
        AUTO_CLOSE int fd = OK(memfd_create("bad", MFD_CLOEXEC));
        OK(dprintf(fd, "%.*s%s%s", (int)(found - text), text, faults[i].bad,
                   found + strlen(faults[i].good)));
        OK(lseek(fd, 0, SEEK_SET));
        CLEANUP(profile_deinit) Profile profile = {0};
        Error error = {0};
        ck_assert_int_eq(xml_read(fd, &profile, &error), -EBADMSG);
        ck_assert_msg(strstr(error.text, faults[i].message), "%s", error.text);
    }
}
END_TEST

UNIT_TESTS(all_is_written_valid_and_read_back_the_same,
           the_fixture_is_written_again_as_it_is_wherever_waiting_stands_among_the_events,
           limits_hold_for_each_interval_that_states_no_other,
           the_header_says_that_waiting_was_sampled_and_leaves_out_usage, a_fault_is_named)
