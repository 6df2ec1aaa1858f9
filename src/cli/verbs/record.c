/* perfsnap record. */
#include <strings.h>

#include "cli/options/sampling.h"
#include "cli/options/verb.h"
#include "cli/output/progress.h"
#include "cli/output/runtime-notes.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/profile/languages.h"
#include "common/protocol/protocol.h"
#include "export/xml/writer.h"

#define PROGRESS_EVERY_NS (250 * NS_PER_MS)

enum {
    OPTION_BYTES = 0x100,
    OPTION_STACK_SIZE,
    OPTION_RUNTIMES,
    OPTION_SEPARATE_CPU,
    OPTION_COMMAND_LINES,
    OPTION_WAITING,
    OPTION_WAITING_FREQUENCY,
    OPTION_NO_WAIT_TARGETS,
};

typedef struct Record {
    Sampling sampling;
    Target target;
    const char *path;
    Client client;
    int id;
} Record;

static void record_deinit(Record *record)
{
    client_deinit(&record->client);
    target_deinit(&record->target);
    sampling_deinit(&record->sampling);
}

static int take_option(Record *record, int option, char **argv)
{
    Buffer *words = &record->sampling.words;
    uint64_t *waiting_hz = &record->sampling.waiting_frequency_hz;
    Error error = {.text = "a recording must be longer than 0"};
    switch (option) {
    case 'o':
        record->path = optarg;
        return EXIT_SUCCESS;
    case 'd':
        if (units_parse_span(optarg, &record->target.duration_ns, &error) < 0 ||
            record->target.duration_ns == 0)
            return verb_usage_error(argv[0], "-d: %s", error.text);
        return EXIT_SUCCESS;
    case OPTION_BYTES:
        if (strcasecmp(optarg, "none") != 0 && strcasecmp(optarg, "hot") != 0 &&
            strcasecmp(optarg, "all") != 0)
            return verb_usage_error(argv[0], "--bytes: \"%s\" is not none, hot or all", optarg);
        words_append(words, "bytes=%s", optarg);
        return EXIT_SUCCESS;
    case OPTION_STACK_SIZE:
        if (units_parse_size(optarg, &(uint64_t){0}, &error) < 0)
            return verb_usage_error(argv[0], "--stack-size: %s", error.text);
        words_append(words, "stack_size=%s", optarg);
        return EXIT_SUCCESS;
    case OPTION_RUNTIMES:
        if (languages_parse(optarg, &(Languages){0}, &error) < 0)
            return verb_usage_error(argv[0], "--runtimes: %s", error.text);
        words_append(words, "runtimes=%s", optarg);
        return EXIT_SUCCESS;
    case OPTION_SEPARATE_CPU:
        words_append(words, "separate_cpu=yes");
        return EXIT_SUCCESS;
    case OPTION_COMMAND_LINES:
        words_append(words, "command_lines=yes");
        return EXIT_SUCCESS;
    case OPTION_WAITING:
        *waiting_hz = *waiting_hz ?: SAMPLING_WAITING_HZ;
        return EXIT_SUCCESS;
    case OPTION_WAITING_FREQUENCY:
        if (units_parse_number(optarg, 1, PROTOCOL_WAITING_MAX_HZ, waiting_hz, &error) < 0)
            return verb_usage_error(argv[0], "--waiting-frequency: %s", error.text);
        return EXIT_SUCCESS;
    case OPTION_NO_WAIT_TARGETS:
        words_append(words, "wait_targets=no");
        return EXIT_SUCCESS;
    default:
        return sampling_take_option(&record->sampling, &record->target, option, argv);
    }
}

static const char letters[] = "+:o:d:" SAMPLING_LETTERS;
static const struct option options[] = {
    SAMPLING_OPTIONS,
    {"output", required_argument, NULL, 'o'},
    {"duration", required_argument, NULL, 'd'},
    {"bytes", required_argument, NULL, OPTION_BYTES},
    {"stack-size", required_argument, NULL, OPTION_STACK_SIZE},
    {"runtimes", required_argument, NULL, OPTION_RUNTIMES},
    {"separate-cpu", no_argument, NULL, OPTION_SEPARATE_CPU},
    {"command-lines", no_argument, NULL, OPTION_COMMAND_LINES},
    {"waiting", no_argument, NULL, OPTION_WAITING},
    {"waiting-frequency", required_argument, NULL, OPTION_WAITING_FREQUENCY},
    {"no-wait-targets", no_argument, NULL, OPTION_NO_WAIT_TARGETS},
    {0},
};

static int parse_arguments(Record *record, int argc, char **argv)
{
    for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;)
        TRY_STATUS(take_option(record, option, argv));
    if (optind < argc && record->target.pid > 0)
        return verb_usage_error(argv[0], "give either -p or a command; -d limits the time");
    if (!record->path)
        return verb_usage_error(argv[0], "name the file to write, as in -o profile.xml.gz");
    record->target.command = optind < argc ? argv + optind : NULL;
    return EXIT_SUCCESS;
}

/* A command has the terminal to itself. */
static int wait_for_end(Record *record, Progress *progress, Error *error)
{
    Target *target = &record->target;
    bool shown = !target->command && isatty(STDERR_FILENO);
    while (!TRY(target_wait(target, record->client.fd,
                            shown ? monotonic_ns() + PROGRESS_EVERY_NS : UINT64_MAX, error))) {
        CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
        TRY(sampling_ask(&record->client, "progress", record->id, false, &reply, error));
        progress_update(progress, "recording: %.1f s, %s samples, %s lost; Ctrl-C writes the file",
                        (double)(monotonic_ns() - target->started_ns) / (double)NS_PER_S,
                        words_text(&reply.values, "samples"), words_text(&reply.values, "lost"));
    }
    return 0;
}

/* Returns whether there were any. */
static bool warn_of_set_id(const Words *counts)
{
    uint64_t count = words_number_or_zero(counts, "detached");
    if (count > 0)
        log_warning(0,
                    "%s%s went unsampled: " TARGET_SET_ID_CAUSE
                    "; record the whole machine instead, with \"sudo perfsnap record -a\"",
                    words_text(counts, "first_detached"), count > 1 ? " and later processes" : "");
    return count > 0;
}

static void warn_of_runtimes(const Reply *reply)
{
    CLEANUP(text_list_deinit) TextList notes = {0};
    (void)runtime_notes_find(reply, &notes);
    VEC_FOREACH (note, &notes)
        log_warning(0, "%s", *note);
}

static void explain_emptiness(const Record *record)
{
    log_warning(0,
                "the recording is empty: %s may have only waited or ended too soon, or the event "
                "did not occur there; try a longer run, a higher -F or a lower -c%s",
                record->target.pid > 0 && !record->sampling.whole_machine
                    ? "the process"
                    : "the machine's programs",
                record->client.private_pid > 0 ? ", or sudo if the time is spent in the kernel"
                                               : ", and check the daemon's Include= and Exclude=");
}

static void print_summary(const Record *record, const Words *counts)
{
    bool has_waits = record->sampling.waiting_frequency_hz > 0;
    log_info("wrote %s samples%s to %s", words_text(counts, "samples"),
             has_waits ? " on a CPU, and the waits," : "", record->path);
    if (!warn_of_set_id(counts) && words_number_or_zero(counts, "samples") == 0 && !has_waits)
        explain_emptiness(record);
    if (words_value(counts, "waiting_interval_ns"))
        log_warning(0, "to bound the cost, waiting threads were sampled only every %s",
                    units_format_span(words_number_or_zero(counts, "waiting_interval_ns")).text);
    if (words_number_or_zero(counts, "lost") > 0)
        log_warning(0, "%s more were lost; try a lower -F, or -g fp", words_text(counts, "lost"));
    if (words_number_or_zero(counts, "throttled") > 0)
        log_warning(0, "the kernel throttled the sampling %s times; try a lower -F",
                    words_text(counts, "throttled"));
}

static int make_recording(Record *record, Error *error)
{
    /* What the whole machine ran is not for every user to read. */
    bool own_command = record->target.command && !record->sampling.whole_machine;
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(output_file_open(&file, record->path, own_command ? 0666 : 0600, error));
    TRY(target_prepare(&record->target, error));
    record->id = TRY(sampling_begin(&record->sampling, &record->target, &record->client, error));
    TRY(target_start(&record->target, error));

    CLEANUP(progress_clear) Progress progress = progress_start();
    TRY(wait_for_end(record, &progress, error));
    progress_update(&progress, "naming the samples");

    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    bool gzip = compression_for_path(record->path) == COMPRESSION_GZIP;
    TRY(sampling_ask(&record->client, "finish", record->id, gzip, &reply, error));
    TRY(client_save_xml(reply.fd, false, &file, error));
    progress_clear(&progress);
    print_summary(record, &reply.values);
    warn_of_runtimes(&reply);
    return 0;
}

static int run(int argc, char **argv)
{
    CLEANUP(record_deinit) Record record = {.target = TARGET_EMPTY, .client = CLIENT_CLOSED};
    TRY_STATUS(parse_arguments(&record, argc, argv));

    Error error = {0};
    return target_exit_status(&record.target,
                              verb_exit_status(make_recording(&record, &error), &error));
}

// clang-format off
const Verb record_verb = {
    .name = "record",
    .summary = "record a command, a process or the machine, in detail",
    .help =
        "Usage: perfsnap record [OPTION]... -o FILE [-- COMMAND [ARGUMENT]...]\n\n"
        "Records a command or a process with its children, or else the whole machine, beside\n"
        "the always-on recording. It ends with the process, after -d, or at Ctrl-C, writes the\n"
        "file in each case, and exits with the command's status. Where no daemon runs, or it\n"
        "does not serve you, a private one is started with your own rights.\n\n"
        "Options:\n"
        "  -o, --output FILE               the XML, compressed if FILE ends in .gz\n"
        "  -d, --duration SPAN             stop after this time, and end the command\n" SAMPLING_HELP("999")
        "  --bytes none|hot|all            whose machine code to keep (default: all)\n"
        "  --stack-size SIZE               how much of a stack dwarf unwinds, up to 64K\n"
        "  --runtimes LIST                 of python, java, node and php; or none (default: all)\n"
        "  --separate-cpu                  count each CPU apart at every level\n"
        "  --command-lines                 keep processes' arguments, which may hold secrets\n"
        "  --waiting                       also sample the threads that are off a CPU\n"
        "  --waiting-frequency HZ          the same, so many times a second (default: 99)\n"
        "  --no-wait-targets               leave out the paths and addresses waited on\n\n"
        "Examples:\n"
        "  perfsnap record -o build.xml.gz -- make -j8\n"
        "  perfsnap record -p 812 -d 30s -o db.xml.gz\n"
        "  perfsnap record --waiting -p 812 -d 30s -o slow.xml.gz\n"
        "  sudo perfsnap record -a -e page-faults -c 100 -d 10s -o faults.xml\n",
    .run = run,
    .letters = letters,
    .options = options,
};
// clang-format on
