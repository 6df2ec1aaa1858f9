/* The daemon's settings. One table describes them for the files, the flags and `record`. */
#pragma once

#include <limits.h>

#include "common/base/disk.h"
#include "common/settings/syntax.h"
#include "daemon/settings/recording-options.h"

typedef struct Retention {
    uint64_t keep_ns, max_bytes, keep_free_bytes;
} Retention;

#define NO_GROUP ((gid_t)-1)

typedef struct Access {
    gid_t use_group, manage_group; /* or NO_GROUP */
} Access;

/* NO_GROUP if there is no such group. It may wait for a name service. */
gid_t group_by_name(const char *name);

typedef struct Settings {
    RecordingOptions recording;
    char socket[PATH_MAX], state_directory[PATH_MAX];
    char metrics_file[PATH_MAX]; /* empty for none */
    uint64_t interval_ns;        /* 0 for snapshots on request only */
    Retention retention;         /* of the snapshots */
    Retention history;           /* a `max_bytes` of 0 is off */
    Access access;
    uint64_t cpu_budget_ppb; /* in billionths of the machine; 0 is off */
    bool has_frequency;      /* Frequency= is set, if only to its default */
    int log_level;
} Settings;

/* The defaults, but with no event, no group, 0 for how long to keep, and no budget yet. */
void settings_init(Settings *settings);
void settings_deinit(Settings *settings);

/* After the last value: fills in the other defaults, and lets a period replace the frequency. */
int settings_finish(Settings *settings, Error *error);

typedef enum SettingKind {
    SETTING_SINGLE,
    SETTING_LIST,       /* each value adds to it */
    SETTING_PATH,       /* absolute in a file */
    SETTING_SWITCH,     /* its flag needs no value */
    SETTING_OFF_SWITCH, /* it is on by default, and its flag turns it off */
} SettingKind;

typedef struct Setting {
    const char *key;  /* in a file */
    const char *flag; /* without the dashes */
    char letter;      /* of the short flag, or 0 */
    SettingKind kind;
    size_t offset, size; /* in Settings */
    int (*parse)(const char *value, void *field, Error *error);
    const char *argument, *help;
} Setting;

/* Ends with a NULL key. */
extern const Setting setting_table[];

/* By key or flag, in any letter case, with or without `-`, `_` and spaces. NULL if unknown. */
const Setting *setting_find(const char *name);

/* An empty value restores the default. The sentence of a failure does not name the setting. */
int setting_apply(const Setting *setting, const char *value, Settings *settings, Error *error);

/* Copies one setting that is not a list, and returns whether that changed `to`. */
bool setting_copy(const Setting *setting, Settings *to, const Settings *from);
