#include "export/xml/building/audit.h"

#include <inttypes.h>

#include "common/base/text.h"

void audit_deinit(Audit *audit)
{
    VEC_DEINIT(&audit->entries);
    index_deinit(&audit->index);
}

static int find_entry(Audit *audit, const AuditKey *key)
{
    uint64_t hash = hash_bytes(key, sizeof(*key));
    INDEX_FOREACH (i, &audit->index, hash)
        if (memcmp(&audit->entries.items[i].key, key, sizeof(*key)) == 0)
            return (int)i;
    return INDEX_PUSH(&audit->index, hash, &audit->entries, (AuditEntry){.key = *key});
}

int audit_state(Audit *audit, const AuditKey *key, Count count, int line)
{
    int position = TRY(find_entry(audit, key));
    count_add(&audit->entries.items[position].stated, count);
    audit->entries.items[position].line = line;
    return 0;
}

static int add_entry(Audit *audit, const Profile *profile, const ProfileEntry *entry)
{
    uint32_t thread = entry->key.thread;
    uint32_t leaf = profile_leaf(profile, entry);
    const Location *location = &profile->catalog.locations.items[leaf];
    const Account accounts[] = {
        {LEVEL_PROFILE, {0}},
        {LEVEL_SYMBOL_DATA, {location->symbol}},
        {LEVEL_LINE, {location->symbol, location->file, location->line}},
        {LEVEL_TICK, {leaf}},
        {LEVEL_PROCESS, {profile->threads.items[thread].process}},
        {LEVEL_THREAD, {thread}},
        {LEVEL_MODULE, {thread, profile->catalog.symbols.items[location->symbol].module}},
        {LEVEL_SYMBOL, {thread, location->symbol}},
    };
    for (size_t i = 0; i < ARRAY_LEN(accounts); i++) {
        int position =
            TRY(find_entry(audit, &(AuditKey){accounts[i], entry->key.event, entry->key.cpu}));
        count_add(&audit->entries.items[position].found, entry->count);
    }
    return 0;
}

static const char *symbol_name(const Profile *profile, uint32_t symbol)
{
    return profile_text(profile, profile->catalog.symbols.items[symbol].name);
}

static void describe(const Profile *profile, const Account *account, Buffer *out)
{
    const uint32_t *of = account->of;
    switch (account->level) {
    case LEVEL_PROFILE:
        buffer_append_text(out, "Profile");
        return;
    case LEVEL_SYMBOL_DATA:
        buffer_printf(out, "SymbolData %.200s", symbol_name(profile, of[0]));
        return;
    case LEVEL_LINE:
        buffer_printf(out, "LineNumber %u of %.200s", of[2], symbol_name(profile, of[0]));
        return;
    case LEVEL_TICK:
        buffer_printf(out, "VmaOffsetTick at offset %" PRIu64 " of %.200s",
                      profile->catalog.locations.items[of[0]].offset,
                      symbol_name(profile, profile->catalog.locations.items[of[0]].symbol));
        return;
    case LEVEL_PROCESS:
        buffer_printf(out, "Process %u", profile->processes.items[of[0]].pid);
        return;
    case LEVEL_MODULE:
        buffer_printf(out, "Module %.200s in ",
                      profile_text(profile, profile->catalog.modules.items[of[1]].name));
        break;
    case LEVEL_SYMBOL:
        buffer_printf(out, "Symbol %.200s in ", symbol_name(profile, of[1]));
        break;
    case LEVEL_THREAD:
        break;
    }
    buffer_printf(out, "Thread %u", profile->threads.items[of[0]].tid);
}

static int complain(const Profile *profile, const AuditEntry *entry, Error *error)
{
    CLEANUP(buffer_deinit) Buffer subject = {0};
    if (entry->line > 0)
        buffer_printf(&subject, "line %d: ", entry->line);
    buffer_append_text(&subject, "the sums do not hold: ");
    describe(profile, &entry->key.account, &subject);
    return ERROR(error, -EBADMSG,
                 "%s has %" PRIu64 " samples of %s weighing %" PRIu64
                 ", but its stacks have %" PRIu64 " weighing %" PRIu64,
                 buffer_text(&subject), entry->stated.samples,
                 profile_text(profile, profile->events.items[entry->key.event].name),
                 entry->stated.weight, entry->found.samples, entry->found.weight);
}

int audit_finish(Audit *audit, const Profile *profile, Error *error)
{
    VEC_FOREACH (entry, &profile->entries)
        TRY(add_entry(audit, profile, entry));
    VEC_FOREACH (entry, &audit->entries) {
        bool unlisted_line = entry->key.account.level == LEVEL_LINE && entry->line == 0;
        if (!unlisted_line && memcmp(&entry->stated, &entry->found, sizeof(Count)) != 0)
            return complain(profile, entry, error);
    }
    return 0;
}
