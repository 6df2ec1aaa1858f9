/* Names the file that a thread waits on. */
#pragma once

#include "common/base/buffer.h"
#include "common/spool/wait-state.h"
#include "daemon/waiting/bpf/task-record.h"

FileType target_type(const TaskFile *file);

/*
 * Appends clean text: `/srv/app.db`, `.../deep/file`, `10.0.0.1:5432`, `[::1]:80`, `/run/app.sock`
 * or `@abstract`. A file with no name, such as a pipe, gives none.
 */
void target_append_name(const TaskFile *file, Buffer *out);
