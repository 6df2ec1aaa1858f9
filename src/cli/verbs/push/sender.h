/* Sends one profile to a store, in requests that it takes. */
#pragma once

#include "cli/verbs/push/state.h"
#include "cli/verbs/push/store.h"

enum { FAULTS_MAX = 5 }; /* a piece on which the store has failed in so many runs is given up */

typedef struct Sender {
    const ProfileStore *store;
    Http *http;
    const TextList *secrets; /* to keep out of what the store is quoted with */
    PushState *state;
    uint64_t retries;
    uint64_t max_stacks, max_bytes; /* as in BatchLimits */

    uint64_t samples_sent, samples_refused, requests;
    uint64_t retry_after_ns; /* what the last reply asked for */
    bool rate_limited;       /* whether the last reply was a 429 */
    uint64_t paid_ns;        /* the monotonic time by which the store's rate covers what was sent */
    bool warned_of_labels, warned_by_store;
} Sender;

/*
 * Resumes where `record` says, and saves it after each request. What the store refuses is logged
 * and skipped. Returns -EAGAIN if the store takes nothing now.
 */
int sender_send(Sender *sender, const char *path, const Profile *profile, PushRecord *record,
                Error *error);

/* From half of `ns` to all of it, so that hosts that failed together do not return together. */
uint64_t jittered_ns(uint64_t ns);

void pause_ns(uint64_t ns);
