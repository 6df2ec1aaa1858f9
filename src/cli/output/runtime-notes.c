#include "cli/output/runtime-notes.h"

static int add_note(TextList *notes, Buffer *note)
{
    TRY(buffer_status(note));
    TRY(text_list_add(notes, note->data));
    buffer_truncate(note, 0);
    return 0;
}

int runtime_notes_find(const Reply *reply, TextList *out)
{
    CLEANUP(buffer_deinit) Buffer note = {0};
    const char *problem = words_value(&reply->values, "runtimes_bpf_problem");
    if (problem) {
        buffer_printf(&note, "Python, node and PHP show only native frames on a CPU: %s", problem);
        TRY(add_note(out, &note));
    }
    VEC_FOREACH (row, &reply->rows) {
        if (!words_value(row, "unread_runtime"))
            continue;
        const char *program = words_text(row, "program");
        text_append_clean(&note, program, strlen(program));
        buffer_printf(&note, " lacks its %s frames: %s", words_text(row, "unread_runtime"),
                      words_text(row, "reason"));
        TRY(add_note(out, &note));
    }
    return 0;
}
