/* Addresses as they are shown. */
#pragma once

#include "common/base/buffer.h"

/*
 * Appends `text` with `***` for the user and password of each web address in it. That is all up to
 * the address's last `@`, as people leave the `/` of a password unescaped.
 */
void url_append_masked(Buffer *out, const char *text);
