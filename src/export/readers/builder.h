/*
 * Fills an empty profile for the readers of other programs' formats, within the limits that they
 * share, and works out what it lacks. The add functions return a position or a negative errno.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/profile/profile.h"

/* Past one of these a file is refused with -EFBIG. */
#define BUILDER_MAX_BYTES (512 * MIB) /* of names, stacks and entries in memory */
enum {
    BUILDER_DEPTH_MAX = 65536, /* frames in a stack; profilers stop at a few thousand */
    BUILDER_EVENTS_MAX = 64,
    BUILDER_SOURCES_MAX = 1024,
};

#define ID_UNKNOWN PID_MERGED /* a pid or tid that the file does not give */

/* What the question selects by, where that changes how a file is read. Either may be NULL. */
typedef struct Wanted {
    const TextList *labels; /* each KEY=VALUE */
    const TextList *events;
} Wanted;

/* Set the first three alone. */
typedef struct Builder {
    Profile *profile;
    Error *error;
    Wanted wanted;
    Count total;     /* of all events */
    uint32_t source; /* of the threads that are added */
    Buffer source_name;
    Strings source_names; /* their ids are the sources' positions, plus one */
} Builder;

void builder_deinit(Builder *builder);

/* Adds source 0. A reader that knows the times sets them there, and they hold for all. */
int builder_begin(Builder *builder);

typedef struct TextPair {
    const char *key, *value;
} TextPair;

typedef VEC(TextPair) TextPairs;

/* Labels belong to sources, and a file may have one for each request. So only those are kept. */
bool builder_wants_label(const Builder *builder, const char *key);

/* Puts the threads that follow in the source of this host and these labels. Returns 0. */
int builder_choose_source(Builder *builder, const char *host, const TextPairs *labels);

/* `event` gives all but the name and the unit. The first event is the one that answers show. */
int builder_add_event(Builder *builder, const char *name, const char *unit, ProfileEvent event);

/* An empty text is not known. */
typedef struct ThreadNames {
    uint32_t pid, tid; /* or ID_UNKNOWN */
    const char *program, *exe, *thread;
} ThreadNames;

#define THREAD_UNKNOWN ((ThreadNames){ID_UNKNOWN, ID_UNKNOWN, "", "", ""})

int builder_add_thread(Builder *builder, ThreadNames names);

/* A location for formats that have no addresses. An empty text and line 0 are not known. */
int builder_add_function(Builder *builder, const char *module, const char *name, const char *file,
                         uint32_t line);

/* Locations, innermost first. An empty stack becomes NAME_NO_STACK. */
int builder_add_stack(Builder *builder, const uint32_t *locations, size_t depth, bool truncated);

/*
 * Adds to an entry, whose `cpu` is CPU_ANY unless the file gives it. For an event that lacks
 * samples, only the weight is looked at. A count of nothing adds nothing. Returns 0.
 */
int builder_add_count(Builder *builder, const EntryKey *key, Count count);

/* Returns -EFBIG past BUILDER_MAX_BYTES. For a reader that adds to the catalog by itself. */
int builder_check_size(const Builder *builder);

/*
 * Adds the counts by CPU, and sets the profile's span and `lacks` from what it holds. It cannot see
 * LACKS_STACKS, so the reader passes that, or 0.
 */
int builder_finish(Builder *builder, Lacks lacks);
