/* Histories of made-up windows, whose true totals follow from their times. */
#pragma once

#include "history/store/layout.h"
#include "history/store/reader.h"
#include "history/store/writer.h"
#include "support/unit.h"

#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define DAY NS_PER_DAY
#define MONDAY (19723 * DAY) /* 2024-01-01 */
#define ALL_TIME ((Span){0, UINT64_MAX})
#define NO_LIMITS ((HistoryLimits){.keep_ns = UINT64_MAX, .max_bytes = UINT64_MAX})

#define AUTO_WRITER CLEANUP(history_writer_freep)
#define AUTO_READER CLEANUP(history_reader_freep)

typedef struct TestWindow {
    uint64_t start_ns;
    uint64_t length_ns;              /* a minute by default */
    const char *host, *boot, *event; /* "web1", "boot" and "cpu-clock" by default */
    unsigned stacks;                 /* 4 by default */
    uint32_t step_seconds;
} TestWindow;

#define WINDOW(...) ((TestWindow){.start_ns = __VA_ARGS__})

/* Each stack ends in "leaf". Its caller "outer" is in the middle, where thinning takes it out. */
uint64_t window_samples(TestWindow window);

/* A new folder, which is removed when the test's process exits. */
const char *make_folder(void);
void empty_folder(const char *folder);
bool file_exists(const char *path);
Path stretch_path(const char *folder, uint64_t time_ns, const char *suffix);

HistoryWriter *open_writer(const char *folder);
void encode_window(TestWindow window, Buffer *columns);
int add_window(HistoryWriter *writer, TestWindow window, Error *error);

/* Adds windows that follow each other, and returns their samples. */
uint64_t add_windows(HistoryWriter *writer, TestWindow first, unsigned count);
bool holds_window(HistoryWriter *writer, TestWindow window);
void maintain(HistoryWriter *writer, HistoryLimits limits);

typedef struct Answer {
    uint64_t samples;
    uint64_t outer_samples; /* those known to be under "outer" */
    size_t parts, sums, steps, windows, skipped;
    Error last_skipped;
} Answer;

/* It starts again where the writer got in its way, as a query does. */
int try_ask(const char *folder, Span span, bool sums_suffice, Answer *answer, Error *error);
Answer ask(const char *folder, Span span, bool sums_suffice);

/* Asserts the total, from stacks and from sums. */
void assert_samples(const char *folder, uint64_t samples);

/* As `du` counts them. */
uint64_t folder_bytes(const char *folder);
