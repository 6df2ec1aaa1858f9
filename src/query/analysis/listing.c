#include "query/analysis/listing.h"

#include <capstone/capstone.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/text.h"

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

enum { CONTEXT_ROWS = 3, TAB_WIDTH = 8 };

#define SOURCE_MAX_BYTES (64 * MIB) /* a larger file is listed without its text */

void listing_deinit(Listing *listing)
{
    VEC_DEINIT(&listing->rows);
    strings_deinit(&listing->texts);
}

static int add_row(Listing *listing, uint64_t position, const Buffer *text)
{
    TRY(buffer_status(text));
    ListingRow row = {.position = position};
    row.text = TRY(strings_add_sized(&listing->texts, text->data, text->size));
    return VEC_PUSH(&listing->rows, row);
}

static void count_in_last_row(Listing *listing, const Hotspot *spot)
{
    ListingRow *row = &listing->rows.items[listing->rows.count - 1];
    cost_add(&row->cost, spot->cost);
    row->spot = spot;
}

static void keep_context(Listing *listing)
{
    ListingRow *rows = listing->rows.items;
    size_t kept = 0;
    size_t keep_until = 0;
    bool skipped = false;
    for (size_t i = 0; i < listing->rows.count; i++) {
        for (size_t near = i; near < MIN(i + CONTEXT_ROWS + 1, listing->rows.count); near++)
            keep_until = rows[near].spot ? near + CONTEXT_ROWS + 1 : keep_until;
        rows[i].after_gap = skipped && kept > 0;
        skipped = i >= keep_until;
        if (!skipped)
            rows[kept++] = rows[i];
    }
    listing->rows.count = kept;
}

/* A snapshot may name any path, so nothing but a regular file is opened. */
static bool read_regular(const char *path, Buffer *out)
{
    struct stat status;
    buffer_truncate(out, 0);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           io_read_file(AT_FDCWD, path, SOURCE_MAX_BYTES, out) == 0;
}

static bool read_source(const char *path, const char *source_dir, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer moved = {0};
    for (const char *end = path; source_dir && end; end = strchr(end + 1, '/')) {
        buffer_truncate(&moved, 0);
        buffer_printf(&moved, "%s/%s", source_dir, end);
        if (read_regular(buffer_text(&moved), out))
            return true;
        if (!*end)
            break;
    }
    return !source_dir && read_regular(path, out);
}

/* Replaces `out` with the line at `*next`, without tabs, and moves on. */
static void take_line(const char **next, Buffer *out)
{
    buffer_truncate(out, 0);
    for (; **next && **next != '\n'; ++*next) {
        if (**next == '\t')
            buffer_printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
        else if (**next != '\r')
            buffer_append_byte(out, (uint8_t)(**next));
    }
    *next += **next == '\n';
}

int listing_of_source(const char *path, const char *source_dir, const Hotspot *spots, size_t count,
                      Listing *listing)
{
    CLEANUP(buffer_deinit) Buffer source = {0};
    CLEANUP(buffer_deinit) Buffer line = {0};
    listing->has_text = read_source(path, source_dir, &source);
    const char *next = listing->has_text ? buffer_text(&source) : "";
    const Hotspot *end = spots + count;
    for (uint32_t number = 1; *next; number++) {
        take_line(&next, &line);
        TRY(add_row(listing, number, &line));
        if (spots < end && spots->line == number)
            count_in_last_row(listing, spots++);
    }
    for (; spots < end; spots++) {
        TRY(add_row(listing, spots->line, &(Buffer){0}));
        count_in_last_row(listing, spots);
    }
    keep_context(listing);
    return 0;
}

typedef struct Disassembler {
    csh handle;
    cs_insn *instruction;
} Disassembler;

static void disassembler_deinit(Disassembler *disassembler)
{
    if (disassembler->instruction)
        cs_free(disassembler->instruction, 1);
    if (disassembler->handle)
        cs_close(&disassembler->handle);
}

/* Bytes that it cannot decode come out as data. AT&T's syntax is that of objdump and perf. */
static bool disassembler_open(Disassembler *disassembler, const char *arch)
{
    bool x86 = text_equal(arch, "x86_64");
    if ((!x86 && !text_equal(arch, "aarch64")) ||
        cs_open(x86 ? CS_ARCH_X86 : CS_ARCH_AARCH64, x86 ? CS_MODE_64 : CS_MODE_ARM,
                &disassembler->handle) != CS_ERR_OK)
        return false;
    if (x86)
        cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_option(disassembler->handle, CS_OPT_SKIPDATA, CS_OPT_ON);
    disassembler->instruction = cs_malloc(disassembler->handle);
    return disassembler->instruction != NULL;
}

/* A sampled offset starts an instruction, so it puts decoding back in step after unknown bytes. */
static size_t room_before_next_sample(const Hotspot *spot, const Hotspot *end, uint64_t offset,
                                      uint64_t size)
{
    for (; spot < end; spot++)
        if (spot->offset > offset && spot->cost.own.samples > 0)
            return MIN(spot->offset, size) - offset;
    return size - offset;
}

static size_t decode(const Disassembler *disassembler, const Body *body, uint64_t offset,
                     size_t room, Buffer *text)
{
    const uint8_t *code = body->code + offset;
    uint64_t address = body->address + offset;
    cs_insn *instruction = disassembler->instruction;
    buffer_truncate(text, 0);
    if (!cs_disasm_iter(disassembler->handle, &code, &room, &address, instruction)) {
        buffer_printf(text, ".byte 0x%02x", body->code[offset]);
        return 1;
    }
    buffer_printf(text, "%s%s%s", instruction->mnemonic, *instruction->op_str ? " " : "",
                  instruction->op_str);
    return instruction->size;
}

int listing_of_code(const Body *body, const char *arch, bool whole, const Hotspot *spots,
                    size_t count, Listing *listing)
{
    CLEANUP(disassembler_deinit) Disassembler disassembler = {0};
    CLEANUP(buffer_deinit) Buffer text = {0};
    listing->has_text = body->code && disassembler_open(&disassembler, arch);
    const Hotspot *end = spots + count;
    for (uint64_t offset = 0; listing->has_text && offset < body->size;) {
        size_t room = room_before_next_sample(spots, end, offset, body->size);
        size_t size = decode(&disassembler, body, offset, room, &text);
        TRY(add_row(listing, offset, &text));
        for (offset += size; spots < end && spots->offset < offset; spots++)
            count_in_last_row(listing, spots);
    }
    for (; spots < end; spots++) {
        TRY(add_row(listing, spots->offset, &(Buffer){0}));
        count_in_last_row(listing, spots);
    }
    if (!whole)
        keep_context(listing);
    return 0;
}
