#include "daemon/symbolization/answer.h"

#include "common/base/text.h"
#include "common/profile/catalog-codec.h"

#define KERNEL_TEXT_MAX_BYTES (UINT64_C(1) << 31) /* more would be a runtime address */

/* A location must lie inside its symbol, and in the module that the request was about. A script's
 * has no address. */
static bool is_plausible(const Catalog *catalog, const Location *location,
                         const SymbolizerRequest *request, StringId module_name)
{
    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    StringId name = catalog->modules.items[symbol->module].name;
    if (catalog->modules.items[symbol->module].language != LANGUAGE_NONE ||
        text_equal(catalog_text(catalog, name), MODULE_HOTSPOT))
        return request_has_runtime(request) &&
               (name == module_name || request->id.kind == PINNED_JIT) &&
               (symbol->address | symbol->size | location->offset) == 0;
    if (symbol->size > 0 ? location->offset >= symbol->size : symbol->resolved)
        return false;
    if (request->id.kind != PINNED_KERNEL)
        return name == module_name;
    return catalog_text(catalog, name)[0] == '[' &&
           (symbol->address | symbol->size | location->offset) < KERNEL_TEXT_MAX_BYTES;
}

int answer_read_locations(const Buffer *answer, const SymbolizerRequest *request, Catalog *catalog,
                          uint32_t *out_locations)
{
    StringId module_name = TRY(strings_add(&catalog->strings, request->module));
    CLEANUP(catalog_decoder_deinit) CatalogDecoder decoder = {.catalog = catalog};
    Cursor in = cursor_of(answer->data, answer->size);
    for (size_t done = 0; done < request->count;) {
        Cursor fields;
        int type = TRY(tlv_read(&in, &fields));
        if (type == CATALOG_RECORD_CODE)
            return -EBADMSG;
        if (type != ANSWER_LOCATION) {
            TRY(catalog_decode_record(&decoder, type, &fields));
            continue;
        }
        uint32_t location = catalog_decode_location(&decoder, &fields);
        if (fields.failed ||
            !is_plausible(catalog, &catalog->locations.items[location], request, module_name))
            return -EBADMSG;
        out_locations[done++] = location;
    }
    return in.left == 0 ? 0 : -EBADMSG;
}

int answer_read_rules(const Buffer *answer, const SymbolizerRequest *request, UnwindRow *out_rows)
{
    if (answer->size != request->count * sizeof(UnwindRow))
        return -EBADMSG;
    for (size_t i = 0; i < request->count; i++) {
        UnwindRow row;
        memcpy(&row, answer->data + i * sizeof(row), sizeof(row));
        if (!unwind_row_is_valid(&row))
            return -EBADMSG;
        out_rows[i] = row;
    }
    return 0;
}

int answer_read_language(const Buffer *answer)
{
    Cursor in = cursor_of(answer->data, answer->size);
    int language = (int)cursor_number(&in, LANGUAGE_COUNT - 1);
    return in.failed || in.left > 0 ? -EBADMSG : language;
}

static bool may_pass(int code)
{
    return code == -EAGAIN || code == -ESRCH || code == -EMFILE || code == -ENFILE ||
           code == -ENOMEM || code == -EIO;
}

int answer_read_plan(const Buffer *answer, WalkPlan *out, Error *error)
{
    Cursor in = cursor_of(answer->data, answer->size);
    int code = -(int)cursor_number(&in, INT_MAX);
    const char *reason = code < 0 ? message_take_text(&in) : "";
    if (code == 0)
        cursor_read(&in, out, sizeof(*out));
    if (in.failed || in.left > 0)
        return -EBADMSG;
    if (code == 0 || may_pass(code))
        return code;
    size_t length = text_clean_length(reason, strnlen(reason, PLAN_REASON_MAX_BYTES));
    return ERROR(error, -ENOTSUP, "%.*s", (int)length, reason);
}

int answer_read_problem(const Buffer *body)
{
    Cursor in = cursor_of(body->data, body->size);
    int problem = (int)cursor_number(&in, PROBLEM_LAST_OF_SYMBOLIZER);
    return in.failed || in.left > 0 ? -EBADMSG : problem;
}

int answer_read_code(const Buffer *answer, const SymbolizerRequest *request, uint8_t *out_code,
                     bool *out_ok)
{
    Cursor in = cursor_of(answer->data, answer->size);
    for (size_t i = 0; i < request->count / 2; i++) {
        uint64_t size = request->numbers[2 * i + 1];
        Cursor code = cursor_blob(&in);
        if (code.left != 0 && code.left != size)
            return -EBADMSG;
        memcpy(out_code, code.next, code.left);
        out_ok[i] = code.left > 0;
        out_code += size;
    }
    return in.left == 0 ? cursor_status(&in) : -EBADMSG;
}
