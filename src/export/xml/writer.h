/* Writes a profile as the XML that schema/profile.xsd describes. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"
#include "export/stream/output.h"

/*
 * Streams the document to a blocking descriptor, which it neither syncs nor closes. Symbols,
 * threads and stacks that no sample refers to are left out.
 */
int xml_write(const Profile *profile, int fd, Compression compression, Error *error);
