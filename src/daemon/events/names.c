#include "daemon/events/names.h"

#include <ctype.h>
#include <stdio.h>

#include "daemon/events/generic.h"
#include "daemon/events/libpfm.h"
#include "daemon/events/pmu-terms.h"
#include "daemon/events/tracepoints.h"

enum {
    NEAREST_SHOWN = 3,
    EDITS_MAX = 3, /* a name that is further off is not what was meant */
    PART_MIN = 4,  /* a shorter word is part of too many names */
};

int event_names_visit(const Pmus *pmus, const NameVisitor *visitor)
{
    TRY(generic_visit(visitor));
    TRY(libpfm_visit(visitor));
    TRY(pmu_terms_visit(pmus, visitor));
    return tracepoint_visit(pmus, visitor);
}

static bool look_alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (ispunct((unsigned char)a) && ispunct((unsigned char)b));
}

/* Levenshtein's distance. `typed` has at most EVENT_NAME_MAX bytes. */
static size_t edit_distance(const char *typed, const char *name)
{
    size_t row[EVENT_NAME_MAX + 1];
    size_t length = strlen(typed);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + !look_alike(typed[i - 1], *name);
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

typedef struct Nearest {
    const char *typed;
    size_t distance;
    size_t count;
    char names[NEAREST_SHOWN][EVENT_NAME_MAX + 1];
} Nearest;

/* Names that merely contain the word come after all that are near. SIZE_MAX is no match. */
static size_t distance_between(const char *typed, const char *name)
{
    size_t length = strlen(typed);
    size_t allowed = MIN(length / 3 + 1, EDITS_MAX);
    size_t name_length = strlen(name);
    if (name_length + allowed >= length && name_length <= length + allowed) {
        size_t edits = edit_distance(typed, name);
        if (edits <= allowed)
            return edits;
    }
    return length >= PART_MIN && strcasestr(name, typed) ? EDITS_MAX + 1 : SIZE_MAX;
}

static int consider(void *context, UNUSED EventSource source, const char *name,
                    UNUSED const char *description)
{
    Nearest *nearest = context;
    size_t distance = distance_between(nearest->typed, name);
    if (distance < nearest->distance) {
        nearest->distance = distance;
        nearest->count = 0;
    }
    if (distance == nearest->distance && distance != SIZE_MAX && nearest->count < NEAREST_SHOWN)
        snprintf(nearest->names[nearest->count++], sizeof(nearest->names[0]), "%s", name);
    return 0;
}

int event_names_explain(const Pmus *pmus, const char *name, int code, Error *error)
{
    if (code == -ENOENT)
        error_format(error, code, "this machine has no event of that name");
    if (code == -ENOENT && strchr(name, ':') && !tracepoint_readable(pmus))
        return ERROR(error, -EINVAL,
                     "%s, and its tracepoints cannot be read; for those, root can run \"mount -t "
                     "tracefs nodev /sys/kernel/tracing\"",
                     error->text);

    Nearest nearest = {.typed = name, .distance = SIZE_MAX};
    TRY(event_names_visit(pmus, &(NameVisitor){consider, &nearest}));
    if (nearest.count == 0)
        return ERROR(error, -EINVAL, "%s; \"perfsnap events\" lists the names", error->text);
    for (size_t i = 0; i < nearest.count; i++)
        error_format(error, 0, "%s%s %s", error->text, i == 0 ? "; did you mean" : " or",
                     nearest.names[i]);
    return ERROR(error, -EINVAL, "%s?", error->text);
}
