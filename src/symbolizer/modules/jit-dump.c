#include "symbolizer/modules/jit-dump.h"

#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/index.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "symbolizer/base/bytes.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_FLAGS_ARCH_TIMESTAMP 1 /* the processor's own counter, not the monotonic clock */
#define VACATED UINT64_MAX             /* the offset of an entry for where moved code lay */

#define FUNCTION_MAX_BYTES (16 * MIB)   /* with its lines; a longer function has no name */
enum { RECORDS_PER_UPDATE = 1 << 20 };  /* about a second; later requests read on */
enum { MOVE_SEARCH_ENTRIES = 1 << 14 }; /* older code has no name once it has moved */

enum { ELF_HEADER_BYTES = 64 };

enum { JIT_CODE_LOAD, JIT_CODE_MOVE, JIT_CODE_DEBUG_INFO, JIT_CODE_CLOSE, JIT_CODE_UNWINDING_INFO };

typedef struct FileHeader {
    uint32_t magic, version, total_size, elf_mach, pad, pid;
    uint64_t timestamp, flags;
} FileHeader;

typedef struct RecordHeader {
    uint32_t id, total_size;
    uint64_t timestamp;
} RecordHeader;

typedef struct CodeLoad {
    uint32_t pid, tid;
    uint64_t vma, code_addr, code_size, code_index;
} CodeLoad;

typedef struct CodeMove {
    uint32_t pid, tid;
    uint64_t vma, old_code_addr, new_code_addr, code_size, code_index;
} CodeMove;

/* As much of a record as the index needs. */
typedef struct RecordStart {
    RecordHeader header;
    union {
        CodeLoad load;
        CodeMove move;
    };
} RecordStart;

static uint32_t identity_of(uint64_t offset, uint64_t start)
{
    return (uint32_t)hash_pair(offset, start);
}

static int add_entry(JitDump *dump, JitEntry timed, uint64_t start, uint64_t size, uint64_t offset)
{
    timed.start = start;
    timed.offset = offset;
    timed.identity = identity_of(offset, start);
    return jit_index_add(&dump->index, timed, size);
}

static int add_move(JitDump *dump, JitEntry timed, const CodeMove *move)
{
    uint64_t offset = VACATED;
    size_t count = dump->index.entries.count;
    for (size_t age = 1; age <= MIN(count, (size_t)MOVE_SEARCH_ENTRIES); age++) {
        const JitEntry *entry = &dump->index.entries.items[count - age];
        if (entry->start == move->old_code_addr) {
            offset = entry->size == move->code_size ? entry->offset : VACATED;
            break;
        }
    }
    TRY(add_entry(dump, timed, move->old_code_addr, move->code_size, VACATED));
    return add_entry(dump, timed, move->new_code_addr, move->code_size, offset);
}

/* An entry with only its time. One by another clock says only that it was written by now. */
static JitEntry time_of(const RecordHeader *header, bool is_monotonic, uint64_t now_ns)
{
    uint64_t time_ns = header->timestamp;
    return is_monotonic && time_ns > 0 && time_ns <= now_ns
               ? (JitEntry){.earliest_ns = time_ns, .latest_ns = time_ns}
               : (JitEntry){.latest_ns = now_ns};
}

/* A runtime that buffers its writes mostly leaves a record cut, which is no damage. */
static void note_cut_record(JitDump *dump, const RecordStart *record, size_t read_bytes,
                            JitEntry timed)
{
    if (record->header.id != JIT_CODE_LOAD || read_bytes < offsetof(RecordStart, load.code_index))
        return;
    dump->cut = timed;
    dump->cut.start = record->load.code_addr;
    dump->cut.size = (uint32_t)MIN(record->load.code_size, (uint64_t)UINT32_MAX);
}

static int add_record(JitDump *dump, const RecordStart *record, JitEntry timed)
{
    uint32_t id = record->header.id;
    size_t size = record->header.total_size - sizeof(record->header);
    if (id == JIT_CODE_LOAD && size >= sizeof(CodeLoad))
        TRY(add_entry(dump, timed, record->load.code_addr, record->load.code_size,
                      dump->function_offset));
    else if (id == JIT_CODE_MOVE && size >= sizeof(CodeMove))
        TRY(add_move(dump, timed, &record->move));

    dump->read_bytes += record->header.total_size;
    if (id == JIT_CODE_LOAD)
        dump->function_offset = dump->read_bytes;
    return 0;
}

int jit_dump_update(JitDump *dump, int fd)
{
    struct stat status;
    FileHeader header;
    TRY(SYS(fstat(fd, &status)));
    uint64_t size = (uint64_t)status.st_size, now_ns = monotonic_ns();
    if (io_pread_all(fd, &header, sizeof(header), 0) < 0 || header.magic != JITDUMP_MAGIC ||
        header.total_size < sizeof(header) || header.total_size > size) {
        jit_index_clear(&dump->index, 0);
        dump->read_bytes = 0;
        return 0;
    }
    if (dump->read_bytes == 0 || size < dump->read_bytes || status.st_ino != dump->inode ||
        header.timestamp != dump->created_ns) {
        jit_index_clear(&dump->index, 0);
        dump->inode = status.st_ino;
        dump->created_ns = header.timestamp;
        dump->read_bytes = dump->function_offset = header.total_size;
    }

    dump->unread_ns = UINT64_MAX;
    dump->cut = (JitEntry){0};
    bool is_monotonic = !(header.flags & JITDUMP_FLAGS_ARCH_TIMESTAMP);
    for (size_t count = 0;; count++) {
        RecordStart record = {0};
        ssize_t read_bytes = pread(fd, &record, sizeof(record), (off_t)dump->read_bytes);
        if (read_bytes < (ssize_t)sizeof(record.header))
            break;
        if (record.header.total_size > size - dump->read_bytes) {
            note_cut_record(dump, &record, (size_t)read_bytes,
                            time_of(&record.header, is_monotonic, monotonic_ns()));
            break;
        }
        if (record.header.total_size < sizeof(record.header) || count == RECORDS_PER_UPDATE) {
            dump->unread_ns = is_monotonic ? MIN(record.header.timestamp, now_ns) : 0;
            break;
        }
        TRY(add_record(dump, &record, time_of(&record.header, is_monotonic, now_ns)));
    }
    return jit_index_sort(&dump->index);
}

bool jit_dump_may_be_outdated(const JitDump *dump, uint64_t address, uint64_t time_ns)
{
    return time_ns >= dump->unread_ns ||
           (address - dump->cut.start < dump->cut.size && time_ns >= dump->cut.earliest_ns);
}

/* A function's lines and unwinding info come before its JIT_CODE_LOAD. */
static int read_records(int fd, uint64_t offset, Buffer *out)
{
    for (RecordHeader header = {.id = JIT_CODE_CLOSE}; header.id != JIT_CODE_LOAD;
         offset += header.total_size) {
        if (io_pread_all(fd, &header, sizeof(header), offset) < 0 ||
            header.total_size < sizeof(header) ||
            header.total_size > FUNCTION_MAX_BYTES - out->size)
            return -ENOENT;
        void *record = TRY_ALLOC(buffer_extend(out, header.total_size));
        if (io_pread_all(fd, record, header.total_size, offset) < 0)
            return -ENOENT;
    }
    return 0;
}

/* .eh_frame comes first, and .eh_frame_hdr after it. */
static Cursor take_eh_frame(Cursor *in)
{
    uint64_t size = cursor_u64(in), header_size = cursor_u64(in);
    cursor_u64(in); /* how much of it is mapped */
    return cursor_part(in, size - MIN(size, header_size));
}

int jit_dump_read_function(int fd, const JitEntry *entry, JitFunction *out)
{
    *out = (JitFunction){.entry = entry, .start = entry->start, .size = entry->size};
    if (entry->offset == VACATED)
        return -ENOENT;
    TRY(read_records(fd, entry->offset, &out->records));

    CodeLoad load = {0};
    uint64_t lines_address = 0;
    for (Cursor in = cursor_of(out->records.data, out->records.size); in.left > 0;) {
        RecordHeader header;
        cursor_read(&in, &header, sizeof(header));
        Cursor body = cursor_part(&in, header.total_size - sizeof(header));
        if (header.id == JIT_CODE_DEBUG_INFO) {
            lines_address = cursor_u64(&body);
            out->lines = body;
        } else if (header.id == JIT_CODE_UNWINDING_INFO) {
            out->eh_frame = take_eh_frame(&body);
        } else if (header.id == JIT_CODE_LOAD) {
            cursor_read(&body, &load, sizeof(load));
            const char *name = cursor_c_string(&body);
            out->name = body.failed ? NULL : name;
            out->code = cursor_part(&body, load.code_size);
        }
    }
    out->load_address = load.code_addr;
    if (lines_address != load.code_addr)
        out->lines = cursor_of(NULL, 0);
    return out->name && load.code_size == entry->size ? 0 : -ENOENT;
}

void jit_function_deinit(JitFunction *function)
{
    buffer_deinit(&function->records);
}

/*
 * LLVM and V8 add the size of an ELF header to the addresses of lines, as `perf inject` once
 * needed. A writer that keeps to the specification has a line within the function's first bytes.
 */
static uint64_t shift_of_lines(const JitFunction *function)
{
    Cursor in = function->lines;
    cursor_u64(&in); /* their count */
    return cursor_u64(&in) - function->load_address >= ELF_HEADER_BYTES ? ELF_HEADER_BYTES : 0;
}

uint32_t jit_function_line(const JitFunction *function, uint64_t address, const char **out_file)
{
    Cursor in = function->lines;
    uint64_t wanted = address - function->start, best = 0, shift = shift_of_lines(function);
    uint32_t found = 0;
    const char *file = "";
    for (uint64_t count = cursor_u64(&in); count > 0; count--) {
        uint64_t offset = cursor_u64(&in) - function->load_address - shift;
        uint32_t line = cursor_u32(&in);
        cursor_u32(&in); /* the discriminator */
        const char *text = cursor_c_string(&in);
        if (in.failed || offset > function->size)
            return 0;
        if (strcmp(text, "\xff") != 0) /* which stands for the file before */
            file = text;
        if (file[text_clean_length(file, strlen(file))] != '\0') /* node 20 writes freed memory */
            return 0;
        if (offset <= wanted && offset >= best) {
            best = offset;
            found = line <= INT32_MAX ? line : 0;
            *out_file = file;
        }
    }
    return found;
}
