#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(Error *error, int code, const char *format, ...)
{
    if (!error)
        return;
    Error made = {0};
    va_list arguments;
    va_start(arguments, format);
    errno = -code;
    vsnprintf(made.text, sizeof(made.text), format, arguments);
    va_end(arguments);
    *error = made;
}

const char *error_text(const Error *error, int code)
{
    if (error && error->text[0] != '\0')
        return error->text;
    const char *description = strerrordesc_np(-code);
    return description ? description : "Unknown error";
}
