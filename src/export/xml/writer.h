/* Writes a profile as the XML that schema/profile.xsd describes. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

typedef enum XmlEncoding {
    XML_PLAIN,
    XML_GZIP,
    XML_GZIP_QUICK, /* a quarter larger, in a tenth of the time; a large profile gets this anyway */
} XmlEncoding;

/*
 * Streams the document to a blocking descriptor, which it neither syncs nor closes. What no entry
 * leads to is left out. A CpuCount whose `cpu` is CPU_ANY is written without a number.
 */
int xml_write(const Profile *profile, int fd, XmlEncoding encoding, Error *error);

/* XML_GZIP for a name that ends in `.gz`. */
XmlEncoding xml_encoding_for(const char *path);
