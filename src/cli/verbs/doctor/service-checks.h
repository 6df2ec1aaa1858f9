/* Doctor's checks of the service and its process. */
#pragma once

#include "cli/verbs/doctor/diagnoses.h"

void check_service(Doctor *doctor);
void check_capabilities(Doctor *doctor);
void check_namespaces(Doctor *doctor);
void check_open_files(Doctor *doctor);

bool daemon_is_the_service(const SystemInfo *info);

/* `lines` holds no quote and no percent sign. Drop-ins apply in the order of their names. */
void fix_unit(Doctor *doctor, const char *name, const char *lines);
