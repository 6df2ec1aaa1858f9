/* The work that falls due as windows enter: verifying, ageing and summing, a piece at a time. */
#pragma once

#include "history/store/writer-state.h"

/* Makes all the sums that are due. */
int maintain_sums(HistoryWriter *writer, Error *error);
