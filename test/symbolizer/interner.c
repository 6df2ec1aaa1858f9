#include "symbolizer/modules/interner.h"
#include "common/base/buffer.h"
#include "support/unit.h"

static const Symbol *add(Catalog *catalog, const char *name, const char *suffix)
{
    CLEANUP(interner_deinit) Interner interner = {.catalog = catalog};
    interner.module = OK(catalog_add_module(catalog, "/bin/app", NULL));
    int symbol = OK(interner_add_symbol(&interner, 0x1140, 6, &(SourceFrame){name, "", 0}, suffix));
    return &catalog->symbols.items[symbol];
}

START_TEST(names_read_as_they_were_written)
{
    static const char *const cases[][4] = {
        {"main", "", "main", ""},
        {"i", "", "i", ""},
        {"", "@plt", "app+0x1140", ""},
        {"memcpy@@GLIBC_2.14", "", "memcpy", ""},
        {"_ZN2db4scanEi", "", "db::scan(int)", "_ZN2db4scanEi"},
        {"_ZN2db4scanEi.cold", "", "db::scan(int) [clone .cold]", "_ZN2db4scanEi.cold"},
        {"_Znwm", "@plt", "operator new(unsigned long)@plt", "_Znwm@plt"},
        {"_Zbroken", "", "_Zbroken", ""},
        {"_ZN1a3hot17h0123456789abcdefE.llvm.7", "", "a::hot",
         "_ZN1a3hot17h0123456789abcdefE.llvm.7"},
        {"_RNvCs1234_1a3hot", "", "a::hot", "_RNvCs1234_1a3hot"},
    };
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const Symbol *symbol = add(&catalog, cases[i][0], cases[i][1]);
        ck_assert_str_eq(catalog_text(&catalog, symbol->name), cases[i][2]);
        ck_assert_str_eq(catalog_text(&catalog, symbol->linkage_name), cases[i][3]);
    }
}
END_TEST

/* Each parameter is a pair of the one before, which would print as terabytes. */
START_TEST(a_name_that_explodes_is_cut)
{
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_append_text(&name, "_Z1f1pIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        buffer_printf(&name, "S_IS%c_S%c_E", *digit, *digit);
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    const char *text = catalog_text(&catalog, add(&catalog, name.data, "")->name);
    ck_assert_mem_eq(text, "f(p<int, int>, p<p<int", strlen("f(p<int, int>, p<p<int"));
    ck_assert_uint_le(strlen(text), STRING_MAX_BYTES);
}
END_TEST

UNIT_TESTS(names_read_as_they_were_written, a_name_that_explodes_is_cut)
