/* Readers for the values of settings. Each fills the field of Settings that its comment names. */
#pragma once

#include "common/base/error.h"

typedef int ValueParser(const char *value, void *field, Error *error);

ValueParser value_path, value_socket_path;              /* char[PATH_MAX] */
ValueParser value_frequency, value_period;              /* those of RecordingOptions */
ValueParser value_interval, value_keep, value_size;     /* uint64_t */
ValueParser value_max_size;                             /* uint64_t, with UINT64_MAX for no limit */
ValueParser value_event, value_label, value_pattern;    /* TextList, added to */
ValueParser value_folder;                               /* TextList, added to */
ValueParser value_cpus, value_call_graph, value_bytes;  /* CpuSet, CallGraph, BytesPolicy */
ValueParser value_stack_size, value_memory;             /* uint32_t, size_t */
ValueParser value_switch, value_group, value_log_level; /* bool, gid_t, int */

/* The group of a name, or NO_GROUP. */
gid_t group_by_name(const char *name);
