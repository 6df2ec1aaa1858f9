#include "history/encoding/blob.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "export/xml/random-profile.h"
#include "export/xml/reader.h"
#include "history/encoding/layouts.h"

enum { WAITING = 2 }; /* the event */

/* Some waits share their stack with a sample on a CPU, and some have their own. */
static void add_waits(Random *random, Profile *profile)
{
    for (size_t i = profile->entries.count / 2; i-- > 0;) {
        EntryKey key = profile->entries.items[i].key;
        uint32_t frames[] = {random_below(random, profile->catalog.locations.count),
                             profile_leaf(profile, &profile->entries.items[i])};
        if (random_below(random, 2))
            key.stack = OK(profile_add_stack(profile, frames, ARRAY_LEN(frames), false));
        key.event = WAITING;
        key.cpu = CPU_ANY;
        key.wait = 1 + random_below(random, WAIT_KINDS - 1);
        key.on = random_below(random, 4);
        Count count = {2, random_below(random, 1000), 0};
        uint32_t entry = OK(profile_add_entry(profile, &key, count));
        OK(profile_add_cpu(profile, &(CpuCount){.event = WAITING, .samples = count.samples}));
        OK(VEC_PUSH(&profile->buckets, (TimeBucket){entry, random_below(random, RANDOM_SECONDS),
                                                    count_slice(count, 0, 1)}));
    }
}

static void add_usage(Random *random, Profile *profile)
{
    for (uint32_t i = 0; i < 3 * profile->processes.count; i++) {
        Usage usage = {.scope = i % 3, .cgroup = random_below(random, 4)};
        usage.process = usage.scope == USAGE_OF_PROCESS ? i / 3 : 0;
        usage.start_ns = profile->start_ns + random_below(random, NS_PER_S);
        usage.end_ns = profile->end_ns - random_below(random, NS_PER_S);
        for (Resource resource = 0; resource < RESOURCES; resource++)
            if (random_below(random, 4) > 0)
                usage_set(&usage, resource,
                          i % 2 ? random_next(random) : random_below(random, 9) * 4096000);
        OK(VEC_PUSH(&profile->usage, usage));
    }
}

/* Gives a value to what random_profile() leaves at zero. */
static void add_the_rest(Random *random, Profile *profile)
{
    StringId text = OK(profile_add_text(profile, "text"));
    StringId other = OK(profile_add_text(profile, "other"));
    OK(VEC_PUSH(&profile->sources,
                (Source){text, other, text, other, text, other, REDUCED_STACKS, profile->start_ns,
                         profile->end_ns, 600, profile->start_ns + NS_PER_S, 1U << LANGUAGE_PHP,
                         BUDGET_NO_CALLERS}));
    OK(VEC_PUSH(&profile->labels, (Label){1, text, other}));
    OK(profile_add_event(profile,
                         &(ProfileEvent){text, other, 0, UINT64_MAX, .kind = SAMPLE_WAITING}));
    OK(profile_add_cpu(profile, &(CpuCount){2, 1, (uint32_t)CPU_ANY, 3, 0, 4, 5}));
    OK(profile_add_loss(profile, &(Loss){{2, 1, 1, 3}, 4, 5, 6, true}));
    OK(profile_add_loss(profile, &(Loss){{0, 0, 0, SECOND_UNKNOWN}, 0, 0, 1, false}));
    add_waits(random, profile);
    add_usage(random, profile);
    VEC_FOREACH (process, &profile->processes) {
        process->lineage = (Lineage){(uint32_t)random_next(random), random_below(random, 4),
                                     random_below(random, 4), random_below(random, 4)};
        process->parent_pid = (uint32_t)random_next(random);
        process->arguments = random_below(random, 4);
        process->unsampled[random_below(random, SAMPLE_KINDS)] = 1;
        process->exe = random_below(random, 2) ? text : other;
        process->started_ns = random_below(random, RANDOM_START_NS);
        process->merged = (uint32_t)random_next(random);
    }
    for (uint32_t i = 0; i < profile->catalog.modules.count; i++)
        catalog_mark_runtime(&profile->catalog, i, LANGUAGE_NODE);
    VEC_FOREACH (thread, &profile->threads)
        thread->name = random_below(random, 4);
    VEC_FOREACH (symbol, &profile->catalog.symbols) {
        symbol->linkage_name = random_below(random, 4);
        symbol->line = (uint32_t)random_next(random);
        if (random_below(random, 4) == 0)
            symbol->name =
                OK(profile_add_text(profile, catalog_name_address(&profile->catalog, symbol).text));
    }
    VEC_FOREACH (entry, &profile->entries) {
        entry->count.missed = random_below(random, 100);
        OK(VEC_PUSH(&profile->cumulative,
                    (Cumulative){entry->key.thread, entry->key.event, entry->key.cgroup,
                                 profile_leaf(profile, entry), random_below(random, 2),
                                 entry->count, entry->key.wait, random_below(random, 2)}));
    }
}

static void drop_code(Profile *profile)
{
    VEC_FOREACH (symbol, &profile->catalog.symbols)
        free(TAKE(symbol->code));
}

static void describe_location(const Profile *profile, uint32_t position, Buffer *out)
{
    const Location *location = &profile->catalog.locations.items[position];
    const Symbol *symbol = &profile->catalog.symbols.items[location->symbol];
    const Module *module = &profile->catalog.modules.items[symbol->module];
    const StringId texts[] = {module->build_id, symbol->name, symbol->linkage_name, symbol->file};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        buffer_put_text(out, profile_text(profile, texts[i]));
    BUFFER_PUT_NUMBERS(out, symbol->line, symbol->size, location->offset, module->runtime);
}

#define HASH(...) stable_hash_bytes((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

/* All that profile_digest() leaves out. */
static void describe(const Profile *profile, Buffer *out)
{
#define TEXT(id) stable_hash_bytes(profile_text(profile, id), strlen(profile_text(profile, id)))
    BUFFER_PUT_NUMBERS(out, profile->start_ns, profile->end_ns, profile->buckets.count);
    VEC_FOREACH (s, &profile->sources)
        BUFFER_PUT_NUMBERS(out, TEXT(s->host), TEXT(s->machine_id), TEXT(s->boot_id),
                           TEXT(s->kernel), TEXT(s->arch), TEXT(s->cpus_without_counter),
                           s->reduced, s->start_ns, s->end_ns, s->step_seconds, s->peak_ns,
                           s->runtimes, s->budget_level);
    VEC_FOREACH (l, &profile->labels)
        BUFFER_PUT_NUMBERS(out, l->source, TEXT(l->key), TEXT(l->value));
    VEC_FOREACH (e, &profile->events)
        BUFFER_PUT_NUMBERS(out, TEXT(e->name), TEXT(e->unit), e->frequency_hz, e->period, e->kind);
    VEC_FOREACH (c, &profile->cpus)
        BUFFER_PUT_NUMBERS(out, c->event, c->source, c->cpu, c->pmc, c->samples, c->lost,
                           c->throttled);
    VEC_FOREACH (p, &profile->processes)
        BUFFER_PUT_NUMBERS(out, p->source, p->pid, TEXT(p->name), TEXT(p->exe), p->started_ns,
                           p->merged, p->lineage.uid_plus_one, TEXT(p->lineage.user),
                           TEXT(p->lineage.parent), TEXT(p->lineage.ancestor), p->parent_pid,
                           TEXT(p->arguments), p->unsampled[0], p->unsampled[1]);
    VEC_FOREACH (t, &profile->threads)
        BUFFER_PUT_NUMBERS(out, t->process, t->tid, TEXT(t->name));

    uint64_t in_any_order = 0;
    VEC_FOREACH (c, &profile->cumulative) {
        CLEANUP(buffer_deinit) Buffer row = {0};
        BUFFER_PUT_NUMBERS(&row, c->thread, c->event, TEXT(c->cgroup), c->of_module, c->wait,
                           c->serves_script, c->count.samples, c->count.weight, c->count.missed);
        describe_location(profile, c->location, &row);
        in_any_order += stable_hash_bytes(row.data, row.size);
    }
    VEC_FOREACH (l, &profile->losses)
        in_any_order += HASH(l->key.event, l->key.source, l->key.idle, l->key.second, l->samples,
                             l->throttled_ns, l->weight, l->stalled);
    VEC_FOREACH (u, &profile->usage)
        in_any_order += HASH(u->source, u->scope, TEXT(u->cgroup), u->process, u->start_ns,
                             u->end_ns, u->known, stable_hash_bytes(u->values, sizeof(u->values)));
    VEC_FOREACH (e, &profile->entries)
        in_any_order += HASH(e->key.thread, e->key.wait, TEXT(e->key.on), e->count.missed);
#undef TEXT
    VEC_FOREACH (bucket, &profile->buckets)
        in_any_order += bucket->count.weight * stable_hash_pair(2, bucket->second);
    buffer_put_number(out, in_any_order);
}

static void expect_same_bytes(const Buffer *a, const Buffer *b)
{
    ck_assert_uint_eq(a->size, b->size);
    ck_assert_mem_eq(a->data, b->data, a->size);
}

static void expect_decodes_to(const Buffer *columns, Profile *expected)
{
    CLEANUP(profile_deinit) Profile decoded = {0};
    Error error = {0};
    ck_assert_msg(blob_decode(columns, &decoded, &error) == 0, "%s", error.text);
    CLEANUP(profile_deinit) Profile checked = {0};
    OK(blob_check(columns, &checked, NULL));
    ck_assert_uint_eq(profile_fingerprint(&checked), profile_fingerprint(expected));
    drop_code(expected);
    ck_assert_uint_eq(profile_digest(&decoded), profile_digest(expected));
    ck_assert_uint_eq(profile_fingerprint(&decoded), profile_fingerprint(expected));

    CLEANUP(buffer_deinit) Buffer got = {0};
    CLEANUP(buffer_deinit) Buffer wanted = {0};
    describe(&decoded, &got);
    describe(expected, &wanted);
    expect_same_bytes(&got, &wanted);
}

static int try_decoding(const Buffer *columns, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(profile_deinit) Profile checked = {0};
    int r = blob_decode(columns, &profile, error);
    ck_assert(r == 0 || blob_check(columns, &checked, NULL) == r);
    return r;
}

static void encode_random(size_t entries, Profile *profile, Buffer *columns)
{
    Random random = random_seeded();
    random_profile(&random, 0, entries, profile);
    add_the_rest(&random, profile);
    OK(blob_encode(profile, columns));
}

START_TEST(any_profile_comes_back_the_same)
{
    const size_t sizes[] = {0, 1, 2, 3, 5, 8, 20, 50, 200, 3000, 30000};
    CLEANUP(buffer_deinit) Buffer reference = {0};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        CLEANUP(buffer_deinit) Buffer columns = {0};
        CLEANUP(buffer_deinit) Buffer blob = {0};
        CLEANUP(buffer_deinit) Buffer unpacked = {0};
        encode_random(sizes[i], &profile, &columns);
        OK(blob_compress(&columns, i % 2 ? &reference : NULL, &blob));
        OK(blob_decompress(&blob, i % 2 ? &reference : NULL, &unpacked, NULL));
        expect_decodes_to(&unpacked, &profile);
        buffer_deinit(&reference);
        reference = TAKE(columns);
    }
}
END_TEST

START_TEST(each_kind_of_sample_decodes_without_the_other)
{
    CLEANUP(profile_deinit) Profile profile = {0}, on_cpu = {0}, waits = {0}, neither = {0};
    CLEANUP(buffer_deinit) Buffer columns = {0};
    encode_random(200, &profile, &columns);
    drop_code(&profile);
    OK(blob_decode_without(&columns, 1U << SAMPLE_WAITING, &on_cpu, NULL));
    OK(blob_decode_without(&columns, 1U << SAMPLE_ON_CPU, &waits, NULL));
    OK(blob_decode_without(&columns, UINT32_MAX, &neither, NULL));
    ck_assert_uint_eq(profile_digest(&on_cpu) + profile_digest(&waits), profile_digest(&profile));
    ck_assert_uint_lt(on_cpu.stacks.count, profile.stacks.count);
    ck_assert_uint_gt(waits.entries.count, 0);
    VEC_FOREACH (entry, &on_cpu.entries)
        ck_assert_uint_eq(entry->key.wait, WAIT_NONE);
    VEC_FOREACH (entry, &waits.entries)
        ck_assert_uint_ne(entry->key.wait, WAIT_NONE);
    ck_assert_uint_eq(neither.catalog.symbols.count + neither.entries.count, 0);
    ck_assert_uint_eq(neither.usage.count, profile.usage.count);
    ck_assert(profile_has_sampled(&neither, 0, WAITING));
}
END_TEST

static void expect_fixture_holds(const char *blob_path, const char *xml_path)
{
    AUTO_CLOSE int fd = OK(open(xml_path, O_RDONLY | O_CLOEXEC));
    CLEANUP(profile_deinit) Profile snapshot = {0};
    OK(xml_read(fd, &snapshot, NULL));

    CLEANUP(buffer_deinit) Buffer blob = {0};
    CLEANUP(buffer_deinit) Buffer columns = {0};
    OK(io_read_file(AT_FDCWD, blob_path, MIB, &blob));
    OK(blob_decompress(&blob, NULL, &columns, NULL));
    expect_decodes_to(&columns, &snapshot);
}

START_TEST(the_first_version_still_decodes)
{
    expect_fixture_holds("fixtures/blob-1", "fixtures/snapshot-1.1.xml");
    expect_fixture_holds("fixtures/blob-1-waiting", "fixtures/snapshot-1.1-waiting.xml");
}
END_TEST

START_TEST(sections_and_columns_of_a_later_release_are_skipped)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(buffer_deinit) Buffer columns = {0};
    CLEANUP(buffer_deinit) Buffer later = {0};
    encode_random(50, &profile, &columns);
    Cursor in = cursor_of(columns.data, columns.size);
    OK(format_read_version(&in));
    buffer_append(&later, columns.data, columns.size - in.left);
    for (Cursor section; in.left > 0;) {
        size_t start = tlv_begin(&later, OK(tlv_read(&in, &section)));
        buffer_append(&later, section.next, section.left);
        buffer_put_text(&later, "a new column");
        tlv_end(&later, start);
        TLV_PUT_NUMBERS(&later, 1000, 1, 2, 3);
    }
    expect_decodes_to(&later, &profile);
}
END_TEST

START_TEST(a_column_that_an_earlier_release_lacked_is_zero)
{
    CLEANUP(buffer_deinit) Buffer record = {0};
    BUFFER_PUT_NUMBERS(&record, 1, 1, zigzag(7)); /* a row, and a column of one byte */
    CLEANUP(section_reader_deinit) SectionReader reader = {0};
    OK(section_reader_init(&reader, NULL, cursor_of(record.data, record.size)));
    Label label = {1, 1, 1};
    OK(section_get_row(&reader, &section_layouts[SECTION_LABELS], &label));
    ck_assert(label.source == 7 && label.key == 0 && label.value == 0);
}
END_TEST

START_TEST(a_newer_version_is_refused)
{
    CLEANUP(buffer_deinit) Buffer columns = {0};
    buffer_append_text(&columns, BLOB_MAGIC);
    buffer_put_number(&columns, BLOB_VERSION + 1);
    Error error = {0};
    ck_assert_int_eq(try_decoding(&columns, &error), -EPROTONOSUPPORT);
    ck_assert_ptr_nonnull(strstr(error.text, "upgrade perfsnap"));
}
END_TEST

START_TEST(a_damaged_blob_never_gives_other_columns)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(buffer_deinit) Buffer columns = {0};
    CLEANUP(buffer_deinit) Buffer blob = {0};
    CLEANUP(buffer_deinit) Buffer unpacked = {0};
    encode_random(50, &profile, &columns);
    OK(blob_compress(&columns, NULL, &blob));
    for (size_t i = 0; i < blob.size; i++) {
        ck_assert_int_eq(blob_decompress(&(Buffer){blob.data, i, 0, false}, NULL, &unpacked, NULL),
                         -EBADMSG);
        blob.data[i] ^= 0x10;
        if (blob_decompress(&blob, NULL, &unpacked, NULL) == 0)
            expect_same_bytes(&unpacked, &columns);
        blob.data[i] ^= 0x10;
        buffer_truncate(&unpacked, 0);
    }
}
END_TEST

START_TEST(a_wrong_reference_is_noticed)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(buffer_deinit) Buffer columns = {0};
    CLEANUP(buffer_deinit) Buffer blob = {0};
    CLEANUP(buffer_deinit) Buffer unpacked = {0};
    encode_random(200, &profile, &columns);
    buffer_append(&unpacked, columns.data, columns.size);
    OK(blob_compress(&columns, &unpacked, &blob));
    ck_assert_uint_lt(blob.size, columns.size / 20);

    columns.data[columns.size / 2] ^= 1;
    ck_assert_int_eq(blob_decompress(&blob, &columns, &unpacked, NULL), -EBADMSG);
    ck_assert_int_eq(blob_decompress(&blob, NULL, &unpacked, NULL), -EBADMSG);
}
END_TEST

START_TEST(what_could_not_be_decoded_is_not_encoded)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(buffer_deinit) Buffer columns = {0};
    encode_random(20, &profile, &columns);
    profile.cpus.items[0].samples++;
    ck_assert_int_eq(blob_encode(&profile, &columns), -EBADMSG);
    profile.cpus.items[0].samples--;
    OK(VEC_PUSH(&profile.buckets, (TimeBucket){.second = RANDOM_SECONDS}));
    ck_assert_int_eq(blob_encode(&profile, &columns), -EBADMSG);
}
END_TEST

UNIT_TESTS(any_profile_comes_back_the_same, each_kind_of_sample_decodes_without_the_other,
           the_first_version_still_decodes, sections_and_columns_of_a_later_release_are_skipped,
           a_column_that_an_earlier_release_lacked_is_zero, a_newer_version_is_refused,
           a_damaged_blob_never_gives_other_columns, a_wrong_reference_is_noticed,
           what_could_not_be_decoded_is_not_encoded)
