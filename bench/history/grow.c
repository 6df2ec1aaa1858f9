/*
 * Grows a history that ends some hours into 1 January 2026. Those hours enter through the real
 * writer, and their first minutes are written as snapshots too. For the days before them,
 * see past.h. It prints, as JSON, the CPU time that each part of the work took for a minute.
 */
#include <fcntl.h>
#include <stdio.h>

#include "common/spool/snapshot-name.h"
#include "export/xml/writer.h"
#include "history/encoding/blob.h"
#include "history/store/layout.h"
#include "history/store/writer.h"
#include "past.h"

#define USAGE "HISTORY DAYS SNAPSHOTS COUNT COPIES CGROUPS HOURS MINUTE.xml.gz..."

enum { TODAY = 20454, FIXED_ARGUMENTS = 7 };

typedef struct Growth {
    const char *history, *snapshots;
    uint64_t days, snapshot_count, minutes;
    Machine machine;
    double encode_ns, add_ns, sum_ns;
} Growth;

static void growth_deinit(Growth *growth)
{
    machine_deinit(&growth->machine);
}

/* The CPU time since the last call with the same `mark_ns`. */
static double lap_ns(uint64_t *mark_ns)
{
    uint64_t before_ns = *mark_ns;
    *mark_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return (double)(*mark_ns - before_ns);
}

/* Without limits, so that nothing is coarsened. */
static int maintain(HistoryWriter *writer, Error *error)
{
    HistoryLimits limits = {.keep_ns = UINT64_MAX, .max_bytes = UINT64_MAX};
    while (TRY(history_maintain(writer, &limits, error)) > 0)
        continue;
    return 0;
}

/* A larger machine has fewer different hours, as each takes that much longer to make. */
static int make_hours(Machine *machine, ColumnsList *hours)
{
    for (uint64_t hour = 0; hour * machine->copies < 24; hour++) {
        CLEANUP(profile_deinit) Profile sums = {0};
        TRY(machine_make_hour_sums(machine, (TODAY - 1) * NS_PER_DAY + hour * 3600 * NS_PER_S,
                                   &sums));
        TRY(VEC_PUSH(hours, (Buffer){0}));
        TRY(blob_encode(&sums, &hours->items[hour]));
    }
    return 0;
}

/* The days on which a question starts have hours, as it reads those up to midnight. */
static int grow_past(Growth *growth, HistoryWriter *writer, Error *error)
{
    CLEANUP(columns_list_deinit) ColumnsList hours = {0};
    TRY(make_hours(&growth->machine, &hours));
    TRY(past_store_hours(growth->history, TODAY - 1, &hours, error));
    uint64_t mark_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    TRY(maintain(writer, error));
    growth->sum_ns += lap_ns(&mark_ns) / 1440;

    CLEANUP(buffer_deinit) Buffer sums = {0};
    TRY(past_load_day(growth->history, TODAY - 1, &sums, error));
    for (uint64_t age = 2; age <= growth->days; age++)
        TRY(age == 7 || age == growth->days
                ? past_store_hours(growth->history, TODAY - age, &hours, error)
                : past_store_day(growth->history, TODAY - age, &sums, error));
    return maintain(writer, error);
}

static int write_snapshot(const char *folder, const Profile *window, Error *error)
{
    SnapshotName name = {window->start_ns / NS_PER_S, window->end_ns / NS_PER_S, MACHINE_HOST,
                         window->start_ns / NS_PER_S};
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, snapshot_name_format(&name).text);
    AUTO_CLOSE int fd = TRY(SYS(open(buffer_text(&path), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)));
    return xml_write(window, fd, COMPRESSION_GZIP, error);
}

static int add_minute(Growth *growth, HistoryWriter *writer, uint64_t minute, Error *error)
{
    CLEANUP(profile_deinit) Profile window = {0};
    TRY(machine_make_minute(&growth->machine, TODAY * NS_PER_DAY + minute * 60 * NS_PER_S,
                            &window));
    if (minute < growth->snapshot_count)
        TRY(write_snapshot(growth->snapshots, &window, error));

    CLEANUP(buffer_deinit) Buffer columns = {0};
    uint64_t mark_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    TRY(blob_encode(&window, &columns));
    growth->encode_ns += lap_ns(&mark_ns) / (double)growth->minutes;
    TRY(history_add_recorded(writer, &columns, error));
    growth->add_ns += lap_ns(&mark_ns) / (double)growth->minutes;
    TRY(maintain(writer, error));
    growth->sum_ns += lap_ns(&mark_ns) / (double)growth->minutes;
    return 0;
}

static int grow(char **arguments, Error *error)
{
    CLEANUP(growth_deinit)
    Growth growth = {.history = arguments[0],
                     .days = strtoul(arguments[1], NULL, 10),
                     .snapshots = arguments[2],
                     .snapshot_count = strtoul(arguments[3], NULL, 10),
                     .minutes = 60 * MAX(strtoul(arguments[6], NULL, 10), 1),
                     .machine = {.copies = MAX(strtoul(arguments[4], NULL, 10), 1),
                                 .cgroups = MAX(strtoul(arguments[5], NULL, 10), 1)}};
    TRY(machine_read_minutes(&growth.machine, arguments + FIXED_ARGUMENTS, error));
    CLEANUP(history_writer_freep) HistoryWriter *writer = NULL;
    TRY(history_writer_open(growth.history, &writer, error));
    TRY(maintain(writer, error));
    TRY(grow_past(&growth, writer, error));
    for (uint64_t minute = 0; minute < growth.minutes; minute++)
        TRY(add_minute(&growth, writer, minute, error));
    printf("{\"encoding\": %.0f, \"storing\": %.0f, \"summing\": %.0f}\n", growth.encode_ns,
           growth.add_ns, growth.sum_ns);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc <= 1 + FIXED_ARGUMENTS) {
        fprintf(stderr, "Usage: %s " USAGE "\n", argv[0]);
        return EXIT_USAGE;
    }
    Error error = {0};
    int r = grow(argv + 1, &error);
    if (r < 0)
        fprintf(stderr, "%s: %s\n", argv[0], error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
