/* Keeps tokens and passwords out of messages, as a store may repeat them in its own words. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

/* These add to a list of secrets, and return 0 or -ENOMEM. */

/* The value of `Name: value`, without a scheme such as `Bearer`. */
int secrets_add_header(TextList *secrets, const char *line);

/* Each value of `a=1&b=2`. */
int secrets_add_query(TextList *secrets, const char *query);

/* The password, and the Base64 in which basic authentication sends it. */
int secrets_add_login(TextList *secrets, const char *user, const char *password);

/*
 * Puts `***` for each secret in the sentence, and for any 8 or more bytes of one, since a long
 * token may have been cut. A secret of under 4 bytes stays, as it cannot be told from other text.
 */
void secrets_mask(const TextList *secrets, Error *sentence);
