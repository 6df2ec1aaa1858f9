/*
 * Reads the XML into a profile, as a stream. The input is not trusted: no DTD, entity or network is
 * ever loaded. It may be plain or gzip, in any encoding and layout that XML allows, and may be a
 * pipe. Any number of threads may read at once.
 *
 * The readers fill an empty profile, which the caller frees also after a failure. They return
 * -EBADMSG for a damaged file, -EPROTONOSUPPORT for a newer major version, and -EFBIG past a limit,
 * with a message that does not name the file.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"
#include "export/stream/input.h"

/*
 * Stops after the first `SampleInfo`: gives the span, sources, labels, events and CPUs alone. The
 * CpuCounts of waiting then have no samples.
 */
int xml_read_header(int fd, Profile *profile, Error *error);

/* Skips the counts that only repeat what the stacks say. */
int xml_read(int fd, Profile *profile, Error *error);
int xml_read_stream(InputStream *input, Profile *profile, Error *error);

/* Also checks those counts against the stacks. */
int xml_read_checking_sums(int fd, Profile *profile, Error *error);

/*
 * Also checks the schema. The schema cannot judge a minor version that is newer than itself, so
 * `*out_newer` says that only the sums were checked.
 */
int xml_validate(int fd, Profile *profile, bool *out_newer, Error *error);
