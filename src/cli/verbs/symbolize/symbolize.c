/* perfsnap symbolize */
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>

#include "cli/options/verb.h"
#include "cli/output/file.h"
#include "cli/verbs/symbolize/fill-in.h"
#include "common/base/log.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"

typedef struct Options {
    TextList folders;
    bool use_debuginfod;
    const char *input, *output;
} Options;

typedef struct Blanks {
    uint64_t without_name, without_line;
} Blanks;

static void options_deinit(Options *options)
{
    text_list_deinit(&options->folders);
}

static Blanks count_blanks(const Profile *profile)
{
    Blanks blanks = {0};
    VEC_FOREACH (entry, &profile->entries) {
        const Location *location = &profile->catalog.locations.items[profile_leaf(profile, entry)];
        if (!profile->catalog.symbols.items[location->symbol].resolved)
            blanks.without_name += entry->count.samples;
        if (location->line == 0)
            blanks.without_line += entry->count.samples;
    }
    return blanks;
}

static int read_profile(const char *path, Profile *out, Error *error)
{
    AUTO_CLOSE int fd =
        SYS(text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC));
    int r = fd < 0 ? fd : xml_read(fd, out, error);
    return r < 0 ? ERROR(error, r, "cannot read %s: %s", path, error_text(error, r)) : 0;
}

static int open_store(const Options *options, DebugStore **out, Error *error)
{
    CLEANUP(debug_store_freep) DebugStore *store = NULL;
    TRY(debug_store_new(&store));
    VEC_FOREACH (folder, &options->folders)
        TRY(debug_store_add_folder(store, *folder, error));
    if (options->use_debuginfod)
        TRY(debug_store_use_debuginfod(store, error));
    *out = TAKE(store);
    return 0;
}

static int symbolize(const Options *options, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(debug_store_freep) DebugStore *store = NULL;
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(read_profile(options->input, &profile, error));
    TRY(open_store(options, &store, error));
    TRY(output_file_open(&file, options->output, 0640, error));

    Blanks before = count_blanks(&profile);
    TRY(profile_fill_in_names(&profile, store));
    Blanks after = count_blanks(&profile);
    TRY(xml_write(&profile, file.fd, xml_encoding_for(options->output), error));
    TRY(output_file_commit(&file, error));
    log_info("gave names to %" PRIu64 " samples and lines to %" PRIu64 "; %" PRIu64
             " still have no name",
             before.without_name - after.without_name,
             before.without_line - MIN(before.without_line, after.without_line),
             after.without_name);

    int r = debug_store_server_error(store);
    return r < 0 ? ERROR(error, r,
                         "cannot fetch from debuginfod: %m; %s has only the names found until then",
                         options->output)
                 : 0;
}

static int take_option(Options *options, int option, char **argv)
{
    int r = 0;
    if (option == 'o') {
        options->output = optarg;
    } else if (option == 'd') {
        r = text_list_add(&options->folders, optarg);
    } else if (option == 'u') {
        options->use_debuginfod = true;
        r = optarg ? SYS(setenv("DEBUGINFOD_URLS", optarg, 1)) : 0;
    } else {
        return verb_option_error(option, argv);
    }
    return verb_exit_status(r, &(Error){0});
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {{"output", required_argument, NULL, 'o'},
                                          {"debug-dir", required_argument, NULL, 'd'},
                                          {"debuginfod", optional_argument, NULL, 'u'},
                                          {0}};
    CLEANUP(options_deinit) Options options = {0};
    for (int option; (option = getopt_long(argc, argv, ":o:", known, NULL)) != -1;) {
        int status = take_option(&options, option, argv);
        if (status != EXIT_SUCCESS)
            return status;
    }
    if (optind < argc && strstr(argv[optind], "://"))
        return verb_usage_error(argv[0], "name a server as --debuginfod=%s", argv[optind]);
    if (optind + 1 != argc)
        return verb_usage_error(
            argv[0], "symbolize takes one snapshot; perfsnap export --format xml merges several");
    if (!options.output)
        return verb_usage_error(argv[0],
                                "symbolize needs -o FILE, which may be the snapshot itself");
    if (options.folders.count == 0 && !options.use_debuginfod)
        return verb_usage_error(argv[0], "symbolize needs --debug-dir DIR or --debuginfod");
    options.input = argv[optind];

    Error error = {0};
    return verb_exit_status(symbolize(&options, &error), &error);
}

const Verb symbolize_verb = {
    .name = "symbolize",
    .summary = "fill in the names and lines that a snapshot lacks, from debug files",
    .help = "Usage: perfsnap symbolize [--debug-dir DIR]... [--debuginfod[=URL]] -o FILE FILE\n"
            "\n"
            "Names what had no name when the snapshot was taken, and adds lines and inlined\n"
            "functions. Debug files are matched by build ID, whatever they are called. An\n"
            "unstripped program serves as one. No count changes. - is standard input or output.\n"
            "\n"
            "Options:\n"
            "  --debug-dir DIR     search this folder and all below it; repeats\n"
            "  --debuginfod[=URL]  fetch the rest from this server, or from DEBUGINFOD_URLS\n"
            "  -o, --output FILE   where to write; a name that ends in .gz is compressed\n"
            "\n"
            "Examples:\n"
            "  perfsnap symbolize --debug-dir ./build -o named.xml profile.xml\n"
            "  perfsnap symbolize --debuginfod=http://localhost:8002 -o named.xml profile.xml\n",
    .run = run,
};
