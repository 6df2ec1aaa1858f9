/* Where the daemon's messages go. */
#pragma once

/*
 * To the journal, with fields, if standard error leads there; else to standard error. Each place in
 * the code has a rate limit, so no client or process can flood the log.
 */
void journal_configure(int max_level);
