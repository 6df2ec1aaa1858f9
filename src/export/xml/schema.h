/* The text of schema/profile.xsd, so that validating needs no installed file. */
#pragma once

extern const char xml_schema[];
