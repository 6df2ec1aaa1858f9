#include "daemon/naming/answer.h"

#include "common/base/text.h"
#include "common/profile/catalog-codec.h"

#define KERNEL_TEXT_MAX_BYTES (UINT64_C(1) << 31) /* more would be a runtime address */

/* An answer may speak only of the subject that was asked about. */
static bool is_plausible(const Catalog *catalog, const Place *place, const Question *question,
                         StringId module_name)
{
    const Symbol *symbol = &catalog->symbols.items[place->symbol];
    StringId name = catalog->modules.items[symbol->module].name;
    if (symbol->size > 0 ? place->offset >= symbol->size : symbol->resolved)
        return false;
    if (question->id.kind != SUBJECT_KERNEL)
        return name == module_name;
    return catalog_text(catalog, name)[0] == '[' &&
           (symbol->address | symbol->size | place->offset) < KERNEL_TEXT_MAX_BYTES;
}

int answer_read_places(const Buffer *answer, const Question *question, Catalog *catalog,
                       uint32_t *out_places)
{
    StringId module_name = TRY(strings_add(&catalog->strings, question->module));
    CLEANUP(catalog_decoder_deinit) CatalogDecoder decoder = {.catalog = catalog};
    Cursor in = cursor_of(answer->data, answer->size);
    for (size_t done = 0; done < question->count;) {
        uint64_t type = cursor_number(&in, ANSWER_PLACE);
        if (type == CATALOG_RECORD_CODE)
            return -EBADMSG;
        if (type != ANSWER_PLACE) {
            TRY(catalog_decode_record(&decoder, type, &in));
            continue;
        }
        uint32_t place = catalog_decode_place(&decoder, &in);
        if (in.failed ||
            !is_plausible(catalog, &catalog->places.items[place], question, module_name))
            return -EBADMSG;
        out_places[done++] = place;
    }
    return in.left == 0 ? 0 : -EBADMSG;
}

int answer_read_rules(const Buffer *answer, const Question *question, UnwindRow *out_rows)
{
    if (answer->size != question->count * sizeof(UnwindRow))
        return -EBADMSG;
    for (size_t i = 0; i < question->count; i++) {
        UnwindRow row;
        memcpy(&row, answer->data + i * sizeof(row), sizeof(row));
        if (!unwind_row_is_valid(&row))
            return -EBADMSG;
        out_rows[i] = row;
    }
    return 0;
}

int answer_read_code(const Buffer *answer, const Question *question, uint8_t *out_code,
                     bool *out_ok)
{
    Cursor in = cursor_of(answer->data, answer->size);
    for (size_t i = 0; i < question->count / 2; i++) {
        uint64_t size = question->numbers[2 * i + 1];
        Cursor code = cursor_blob(&in);
        if (code.left != 0 && code.left != size)
            return -EBADMSG;
        memcpy(out_code, code.next, code.left);
        out_ok[i] = code.left > 0;
        out_code += size;
    }
    return in.left == 0 ? cursor_status(&in) : -EBADMSG;
}
