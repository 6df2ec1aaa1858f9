#include "cli/verbs/doctor/findings.h"

#include "cli/output/advice.h"
#include "common/base/text.h"

void doctor_report(Doctor *doctor, Severity severity, const char *format, ...)
{
    if (VEC_PUSH(doctor->findings, (Finding){.check = doctor->check, .severity = severity}) < 0) {
        doctor->failed = true;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&doctor->findings->items[doctor->findings->count - 1].message, format,
                   arguments);
    va_end(arguments);
}

PRINTF(3, 0)
static void give_command(Doctor *doctor, bool fixes, const char *format, va_list arguments)
{
    if (doctor->failed)
        return;
    Finding *finding = &doctor->findings->items[doctor->findings->count - 1];
    finding->fixes = fixes;
    CLEANUP(buffer_deinit) Buffer command = {0};
    buffer_vprintf(&command, format, arguments);
    doctor->failed |= command.failed;
    const char *words = text_after(buffer_text(&command), "perfsnap ");
    if (words)
        advice_append_perfsnap(&finding->command, words);
    else
        buffer_append_text(&finding->command, buffer_text(&command));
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

void findings_deinit(Findings *findings)
{
    VEC_FOREACH (finding, findings) {
        buffer_deinit(&finding->message);
        buffer_deinit(&finding->command);
    }
    VEC_DEINIT(findings);
}
