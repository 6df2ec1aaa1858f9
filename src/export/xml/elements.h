/* The format's tree of elements, and what each one adds to a profile. reader.c walks the tree. */
#pragma once

#include "export/xml/reading.h"

/* Its one child is the root. */
extern const Element xml_document;
