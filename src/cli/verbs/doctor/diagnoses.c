#include "cli/verbs/doctor/diagnoses.h"

#include "cli/output/advice.h"
#include "common/base/text.h"

void doctor_report(Doctor *doctor, Severity severity, const char *format, ...)
{
    if (VEC_PUSH(doctor->diagnoses, (Diagnosis){.check = doctor->check, .severity = severity}) <
        0) {
        doctor->failed = true;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&doctor->diagnoses->items[doctor->diagnoses->count - 1].message, format,
                   arguments);
    va_end(arguments);
}

PRINTF(3, 0)
static void give_command(Doctor *doctor, bool fixes, const char *format, va_list arguments)
{
    if (doctor->failed)
        return;
    Diagnosis *diagnosis = &doctor->diagnoses->items[doctor->diagnoses->count - 1];
    diagnosis->fixes = fixes;
    CLEANUP(buffer_deinit) Buffer command = {0};
    buffer_vprintf(&command, format, arguments);
    doctor->failed |= command.failed;
    const char *words = text_after(buffer_text(&command), "perfsnap ");
    if (words)
        advice_append_perfsnap(&diagnosis->command, words);
    else
        buffer_append_text(&diagnosis->command, buffer_text(&command));
}

void doctor_fix(Doctor *doctor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_command(doctor, true, format, arguments);
    va_end(arguments);
}

void doctor_suggest(Doctor *doctor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_command(doctor, false, format, arguments);
    va_end(arguments);
}

void diagnoses_deinit(Diagnoses *diagnoses)
{
    VEC_FOREACH (diagnosis, diagnoses) {
        buffer_deinit(&diagnosis->message);
        buffer_deinit(&diagnosis->command);
    }
    VEC_DEINIT(diagnoses);
}
