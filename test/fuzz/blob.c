/*
 * The history's decoder, given columns or a compressed blob. Whatever it accepts can be encoded
 * again, written as XML, filtered, merged, coarsened and summed.
 */
#include "history/encoding/blob.h"

#include "fuzz.h"
#include "history/steps/abridge.h"
#include "history/steps/coarsen.h"
#include "history/steps/sums.h"
#include "use-profile.h"

static void must(int result)
{
    if (result < 0)
        abort();
}

static void encode_again(const Profile *profile)
{
    CLEANUP(buffer_deinit) Buffer columns = {0};
    CLEANUP(profile_deinit) Profile again = {0};
    must(blob_encode(profile, &columns));
    must(blob_decode(&columns, &again, NULL));
    if (profile_fingerprint(&again) != profile_fingerprint(profile))
        abort();
}

static void coarsen(const Buffer *columns)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(profile_deinit) Profile step = {0};
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    must(blob_decode(columns, &profile, NULL));
    must(coarsener_new(600, 4, &coarsener));
    must(coarsener_add(coarsener, &profile));
    must(coarsener_finish(coarsener, &step));
}

static void sum(const Buffer *columns)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(profile_deinit) Profile totals = {0};
    CLEANUP(sums_freep) Sums *sums = NULL;
    must(blob_decode(columns, &profile, NULL));
    must(sums_new(&sums));
    must(sums_add(sums, &profile));
    must(sums_finish(sums, &totals));
    CLEANUP(abridger_freep) Abridger *abridger = NULL;
    must(abridger_new(&totals, &abridger));
    must(abridger_drop_functions(abridger));
    must(abridger_drop_programs(abridger, &(FunctionList){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_deinit) Buffer input = {0};
    CLEANUP(buffer_deinit) Buffer unpacked = {0};
    buffer_append(&input, data, size);
    const Buffer *columns =
        blob_decompress(&input, NULL, &unpacked, NULL) == 0 ? &unpacked : &input;

    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(profile_deinit) Profile checked = {0};
    bool is_accepted = blob_check(columns, &checked, NULL) == 0;
    int r = blob_decode(columns, &profile, NULL);
    if (is_accepted && (r < 0 || profile_fingerprint(&checked) != profile_fingerprint(&profile)))
        abort();
    if (r < 0)
        return 0;
    encode_again(&profile);
    write_and_check(&profile);
    check_selection(&profile);
    coarsen(columns);
    sum(columns);
    return 0;
}
