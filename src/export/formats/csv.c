#include "export/formats/csv.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "common/profile/own-frame.h"
#include "export/formats/display-name.h"

#define HEADER_ROW                                                                                 \
    "host,pid,program,cgroup,tid,thread,cpu,module,symbol,inlined,file,line,event,unit,samples,"   \
    "weight"

typedef struct RowKey {
    uint32_t event, thread, symbol;
    int32_t cpu;
    StringId inlined, file;
    uint32_t line;
    StringId cgroup;
    WaitKind wait;
    StringId on;
} RowKey;

typedef struct Row {
    RowKey key;
    Count count;
} Row;

typedef struct Rows {
    VEC(Row) list;
    Index index;
} Rows;

static void rows_deinit(Rows *rows)
{
    VEC_DEINIT(&rows->list);
    index_deinit(&rows->index);
}

static int rows_add(Rows *rows, const Profile *profile, const ProfileEntry *entry)
{
    Frame frame = location_frame(&profile->catalog, own_location(profile, entry),
                                 own_frame(profile, entry).level);
    RowKey key = {
        .event = entry->key.event,
        .thread = entry->key.thread,
        .symbol = frame.symbol,
        .cpu = entry->key.cpu,
        .inlined = frame.inlined ? frame.name : 0,
        .file = frame.file,
        .line = frame.line,
        .cgroup = entry->key.cgroup,
        .wait = entry->key.wait,
        .on = entry->key.on,
    };
    uint64_t hash = hash_bytes(&key, sizeof(key));
    INDEX_FOREACH (i, &rows->index, hash) {
        assert(rows->list.items);
        if (memcmp(&rows->list.items[i].key, &key, sizeof(key)) == 0) {
            count_add(&rows->list.items[i].count, entry->count);
            return (int)i;
        }
    }
    return INDEX_PUSH(&rows->index, hash, &rows->list, (Row){key, entry->count});
}

static int compare_rows(const void *left, const void *right)
{
    const Row *a = left, *b = right;
    return COMPARE(a->key.event, b->key.event) ?: COMPARE(b->count.weight, a->count.weight)
                                               ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

/* Quotes do not stop a spreadsheet from running a formula, or from making a date of `1/2`. */
static bool would_be_evaluated(const char *text)
{
    text += strspn(text, " ");
    if (text[0] == '\0')
        return false;
    if (strchr("=+-@", text[0]) || strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return true;
    return strpbrk(text, "0123456789") && text[strspn(text, "0123456789 .,:/+-%eE")] == '\0';
}

static void put_text(Buffer *out, const char *text)
{
    buffer_append_text(out, would_be_evaluated(text) ? "\"'" : "\"");
    for (; *text; text++) {
        if (*text == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, *text);
    }
    buffer_append_text(out, "\",");
}

static void put_number(Buffer *out, uint32_t number, bool known)
{
    if (known)
        buffer_printf(out, "%" PRIu32, number);
    buffer_append_byte(out, ',');
}

static bool has_waiting(const Profile *profile)
{
    VEC_FOREACH (event, &profile->events)
        if (event->kind == SAMPLE_WAITING)
            return true;
    return false;
}

static void put_row(Buffer *out, const Profile *profile, const Row *row)
{
    const Thread *thread = &profile->threads.items[row->key.thread];
    const Process *process = &profile->processes.items[thread->process];
    const Symbol *symbol = &profile->catalog.symbols.items[row->key.symbol];
    const ProfileEvent *event = &profile->events.items[row->key.event];

    put_text(out, profile_text(profile, profile->sources.items[process->source].host));
    put_number(out, process->pid, process_has_pid(process));
    put_text(out, program_name(profile, process));
    put_text(out, profile_text(profile, row->key.cgroup));
    put_number(out, thread->tid, thread_has_tid(profile, thread));
    put_text(out, profile_text(profile, thread->name));
    put_number(out, row->key.cpu, row->key.cpu != CPU_ANY);
    put_text(out, profile_text(profile, profile->catalog.modules.items[symbol->module].name));
    put_text(out, profile_text(profile, symbol->name));
    put_text(out, profile_text(profile, row->key.inlined));
    put_text(out, profile_text(profile, row->key.file));
    put_number(out, row->key.line, row->key.line > 0);
    put_text(out, profile_text(profile, event->name));
    put_text(out, profile_text(profile, event->unit));
    if (!event->lacks_samples)
        buffer_printf(out, "%" PRIu64, row->count.samples);
    buffer_printf(out, ",%" PRIu64 ",", row->count.weight);
    if (has_waiting(profile)) {
        put_text(out, wait_kind_name(row->key.wait));
        put_text(out, profile_text(profile, row->key.on));
    }
    buffer_truncate(out, out->size - MIN(out->size, strlen(",")));
    buffer_append_text(out, "\r\n");
}

int csv_write(const Profile *profile, OutputStream *stream)
{
    CLEANUP(rows_deinit) Rows rows = {0};
    VEC_FOREACH (entry, &profile->entries)
        TRY(rows_add(&rows, profile, entry));
    VEC_SORT(&rows.list, compare_rows);

    buffer_append_text(&stream->buffer,
                       has_waiting(profile) ? HEADER_ROW ",wait,on\r\n" : HEADER_ROW "\r\n");
    VEC_FOREACH (row, &rows.list) {
        put_row(&stream->buffer, profile, row);
        TRY(output_stream_drain(stream));
    }
    return output_stream_drain(stream);
}
