#include "common/profile/demangle.h"

#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Red Hat puts it */
#endif

#include "common/base/text.h"
#include "common/profile/string-table.h"

typedef struct Demangling {
    Buffer *out;
    jmp_buf too_long;
} Demangling;

/* A mangled name can refer back to its own parts, and so double in length every few bytes. */
static void append_piece(const char *piece, size_t size, void *context)
{
    Demangling *demangling = context;
    buffer_append(demangling->out, piece, size);
    if (demangling->out->size > STRING_MAX_BYTES)
        longjmp(demangling->too_long, 1); // NOLINT(cert-err52-cpp)
}

/* Rust's legacy mangling is also valid C++ mangling, so Rust is tried first. */
void demangle(const char *name, Buffer *out)
{
    Demangling demangling = {.out = out};
    if (setjmp(demangling.too_long)) // NOLINT(cert-err52-cpp)
        return;
    if (rust_demangle_callback(name, 0, append_piece, &demangling))
        return;
    buffer_truncate(out, 0);
    if (text_after(name, "_Z") &&
        cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, &demangling))
        return;
    buffer_truncate(out, 0);
    buffer_append_text(out, name);
}
