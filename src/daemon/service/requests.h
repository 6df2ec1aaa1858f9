/* Every request of the control socket. */
#pragma once

#include "daemon/control/server.h"

extern const RequestType request_table[];
