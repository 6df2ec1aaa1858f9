/*
 * Decides whom to blame when a symbolizer process fails. One that had served other requests may
 * have been killed, or worn out by them, so the request is first put to a fresh one. If that fails
 * too, the pinned file is asked about without its DWARF, and after that not at all.
 */
#include "daemon/symbolization/symbolizer.h"

#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/processes/pinned-file-private.h"
#include "daemon/symbolization/answer.h"
#include "daemon/symbolization/session.h"

enum { OFFENDERS_MAX = 256 };       /* the oldest is pardoned to make room */
#define PENALTY_NS (600 * NS_PER_S) /* after which a stalled server may be back */
enum { ERRNO_MAX = 4095 };

typedef enum Standing { STANDING_GOOD, STANDING_WITHOUT_DWARF, STANDING_BANNED } Standing;

typedef struct Offender {
    FileIdentity id;
    Standing standing;
    uint64_t until_ns;
} Offender;

struct Symbolizer {
    Broker broker;
    Session session;
    _Atomic bool cancelled;
    bool warned_of_kallsyms;
    VEC(Offender) offenders; /* oldest first */
};

DEFINE_CLEANUP(Symbolizer, symbolizer_free)

int symbolizer_new(Symbolizer **out, const TextList *debug_directories)
{
    CLEANUP(symbolizer_freep) Symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));
    if (!symbolizer)
        return -ENOMEM;
    Broker *broker = &symbolizer->broker;
    broker->cancel_fd = SYS(eventfd(0, EFD_CLOEXEC));
    TRY(broker->cancel_fd);
    TRY(text_list_add_all(&broker->debug_directories, debug_directories));
    TRY(text_list_add(&broker->debug_directories, SYSTEM_DEBUG_DIRECTORY));
    *out = TAKE(symbolizer);
    return 0;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    session_close(&symbolizer->session);
    closep(&symbolizer->broker.cancel_fd);
    broker_deinit(&symbolizer->broker);
    VEC_DEINIT(&symbolizer->offenders);
    free(symbolizer);
}

void symbolizer_cancel(Symbolizer *symbolizer)
{
    symbolizer->cancelled = true;
    eventfd_write(symbolizer->broker.cancel_fd, 1);
}

static Standing standing_of(const Symbolizer *symbolizer, const PinnedFile *pinned)
{
    for (size_t i = symbolizer->offenders.count; i-- > 0;) {
        const Offender *offender = &symbolizer->offenders.items[i];
        if (file_identity_equal(&offender->id, &pinned->id))
            return monotonic_ns() < offender->until_ns ? offender->standing : STANDING_GOOD;
    }
    return STANDING_GOOD;
}

static int demote(Symbolizer *symbolizer, const PinnedFile *pinned, Standing standing, int cause)
{
    log_warning(0, "%s %s: %s", pinned->module,
                standing == STANDING_BANNED ? "goes without names" : "goes without lines",
                cause == -ETIMEDOUT ? "reading it stalled"
                : cause == -ETIME   ? "reading it takes too long"
                                    : "the symbolizer failed on it");
    Offender *oldest = symbolizer->offenders.items;
    if (symbolizer->offenders.count == OFFENDERS_MAX)
        memmove(oldest, oldest + 1, --symbolizer->offenders.count * sizeof(*oldest));
    return VEC_PUSH(&symbolizer->offenders,
                    (Offender){pinned->id, standing, monotonic_ns() + PENALTY_NS});
}

static SymbolizerRequest request_about(const Symbolizer *symbolizer, const PinnedFile *pinned,
                                       const uint64_t *numbers, size_t count)
{
    return (SymbolizerRequest){.id = pinned->id,
                               .module = pinned->module,
                               .path = pinned->path,
                               .debug_directory_count = symbolizer->broker.debug_directories.count,
                               .numbers = (uint64_t *)numbers,
                               .count = MIN(count, (size_t)REQUEST_MAX_NUMBERS)};
}

static int open_session(Symbolizer *symbolizer)
{
    Error error = {0};
    int r = session_open(&symbolizer->session, symbolizer->broker.cancel_fd, &error);
    return r < 0 ? log_warning(r, "samples go without names: %s", error_text(&error, r)) : 0;
}

static int read_refusal(Symbolizer *symbolizer, const PinnedFile *pinned, const Buffer *body)
{
    Cursor in = cursor_of(body->data, body->size);
    int code = -(int)cursor_number(&in, ERRNO_MAX);
    if (code == -ETIMEDOUT)
        TRY(demote(symbolizer, pinned, STANDING_BANNED, code));
    return code < 0 ? code : -EBADMSG;
}

static int ask(Symbolizer *symbolizer, PinnedFile *pinned, MessageType type,
               SymbolizerRequest *request, Buffer *out_answer)
{
    for (Standing standing; (standing = standing_of(symbolizer, pinned)) != STANDING_BANNED;) {
        if (symbolizer->cancelled)
            return -ECANCELED;
        bool is_fresh = !session_is_open(&symbolizer->session);
        if (is_fresh)
            TRY(open_session(symbolizer));

        request->without_dwarf = standing == STANDING_WITHOUT_DWARF;
        buffer_truncate(out_answer, 0);
        symbolizer_request_write(request, out_answer);
        int r = session_ask(&symbolizer->session, type, out_answer, &symbolizer->broker, pinned);
        if (r >= 0)
            return r == ANSWER ? 0 : read_refusal(symbolizer, pinned, out_answer);

        session_close(&symbolizer->session);
        if (r == -ECANCELED || r == -ENOMEM)
            return r;
        if (is_fresh || r == -ETIME)
            TRY(demote(symbolizer, pinned, r == -ETIMEDOUT ? STANDING_BANNED : standing + 1, r));
    }
    return -EIO;
}

/* A process that gave a bad answer cannot be trusted with another request. */
static int judge(Symbolizer *symbolizer, const PinnedFile *pinned, int reading)
{
    if (reading == -EBADMSG) {
        session_close(&symbolizer->session);
        TRY(demote(symbolizer, pinned, STANDING_BANNED, reading));
    }
    return reading;
}

static int name_hidden_kernel(Symbolizer *symbolizer, size_t count, Catalog *catalog,
                              uint32_t *out_locations)
{
    if (!symbolizer->warned_of_kallsyms)
        log_warning(0, "kernel samples go without names: /proc/kallsyms shows no addresses; give "
                       "perfsnapd CAP_SYSLOG and keep kernel.kptr_restrict below 2");
    symbolizer->warned_of_kallsyms = true;
    int module = TRY(catalog_add_module(catalog, MODULE_KERNEL, NULL));
    int location = TRY(catalog_add_unknown_location(catalog, module, 0));
    for (size_t i = 0; i < count; i++)
        out_locations[i] = location;
    return 0;
}

int symbolizer_name(Symbolizer *symbolizer, PinnedFile *pinned, const uint64_t *offsets,
                    size_t count, Catalog *catalog, uint32_t *out_locations)
{
    CLEANUP(buffer_deinit) Buffer answer = {0};
    for (size_t done = 0; done < count; done += REQUEST_MAX_NUMBERS) {
        SymbolizerRequest request = request_about(symbolizer, pinned, offsets + done, count - done);
        int r = ask(symbolizer, pinned, REQUEST_LOCATIONS, &request, &answer);
        if (r == -EPERM && pinned->id.kind == PINNED_KERNEL)
            return name_hidden_kernel(symbolizer, count, catalog, out_locations);
        TRY(r);
        TRY(judge(symbolizer, pinned,
                  answer_read_locations(&answer, &request, catalog, out_locations + done)));
    }
    return 0;
}

int symbolizer_find_rules(Symbolizer *symbolizer, PinnedFile *pinned, const uint64_t *offsets,
                          size_t count, UnwindRow *out_rows)
{
    if (pinned->id.kind != PINNED_ELF) {
        UnwindKind kind = pinned->id.kind == PINNED_JIT ? UNWIND_FRAME_POINTER : UNWIND_NONE;
        for (size_t i = 0; i < count; i++)
            out_rows[i] = (UnwindRow){.rule.kind = kind};
        return 0;
    }
    CLEANUP(buffer_deinit) Buffer answer = {0};
    for (size_t done = 0; done < count; done += REQUEST_MAX_NUMBERS) {
        SymbolizerRequest request = request_about(symbolizer, pinned, offsets + done, count - done);
        TRY(ask(symbolizer, pinned, REQUEST_RULES, &request, &answer));
        TRY(judge(symbolizer, pinned, answer_read_rules(&answer, &request, out_rows + done)));
    }
    return 0;
}

/* Takes as many ranges as one answer can hold. Returns their bytes. */
static size_t take_ranges(const CodeRange *ranges, size_t count, SymbolizerRequest *request)
{
    size_t bytes = 0;
    for (size_t i = 0; i < MIN(count, REQUEST_MAX_NUMBERS / 2U) && bytes < MESSAGE_MAX_BYTES / 4;
         i++) {
        request->numbers[request->count++] = ranges[i].elf_address;
        request->numbers[request->count++] = ranges[i].size;
        bytes += ranges[i].size;
    }
    return bytes;
}

int symbolizer_read_codes(Symbolizer *symbolizer, PinnedFile *pinned, const CodeRange *ranges,
                          size_t count, uint8_t *out_code, bool *out_ok)
{
    if (pinned->id.kind != PINNED_ELF)
        return -ENODATA;
    CLEANUP(buffer_deinit) Buffer answer = {0};
    for (size_t done = 0; done < count;) {
        uint64_t numbers[REQUEST_MAX_NUMBERS];
        SymbolizerRequest request = request_about(symbolizer, pinned, numbers, 0);
        size_t bytes = take_ranges(ranges + done, count - done, &request);
        TRY(ask(symbolizer, pinned, REQUEST_CODE, &request, &answer));
        TRY(judge(symbolizer, pinned,
                  answer_read_code(&answer, &request, out_code, out_ok + done)));
        done += request.count / 2;
        out_code += bytes;
    }
    return 0;
}

void symbolizer_forget(Symbolizer *symbolizer, PinnedFile *pinned)
{
    if (!session_is_open(&symbolizer->session))
        return;
    SymbolizerRequest request = request_about(symbolizer, pinned, NULL, 0);
    CLEANUP(buffer_deinit) Buffer body = {0};
    symbolizer_request_write(&request, &body);
    if (session_tell(&symbolizer->session, REQUEST_FORGET, &body) < 0)
        session_close(&symbolizer->session);
}
