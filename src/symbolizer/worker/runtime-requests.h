/*
 * The part of a request that is a runtime's. A process's reader is made when it is first needed,
 * and made again if the cache has let it go.
 */
#pragma once

#include "common/worker/message.h"
#include "symbolizer/worker/cache.h"

/* Set the first three fields. */
typedef struct RuntimeRequests {
    MessageSocket *peer;
    const SymbolizerRequest *request;
    Cache *cache;

    /* Searching node's file takes some 15 ms, so the next process starts from the last one's. */
    RuntimeReader *model; /* or NULL */
    FileIdentity model_file;

    KeptBlocks kept;

    /* Of the request under way. */
    RuntimeReading reading;
    int failure; /* why it has no reader */
    Error error;
} RuntimeRequests;

void runtime_requests_deinit(RuntimeRequests *requests);

int runtime_requests_answer_language(const RuntimeRequests *requests, Buffer *out);

/* These enclose the calls below. A request that has no runtime gets no answers from them. */
int runtime_requests_begin(RuntimeRequests *requests);
void runtime_requests_end(RuntimeRequests *requests);

int runtime_requests_answer_plan(const RuntimeRequests *requests, Buffer *out);

#define LOCATION_NOT_YET UINT32_MAX

/* Adds a location, named or not, for each of the request's keys that has LOCATION_NOT_YET. */
int runtime_requests_name_frames(const RuntimeRequests *requests, Catalog *catalog,
                                 uint32_t *locations);

/* Returns how many of the request's addresses it cannot name. Those get LOCATION_NOT_YET. */
int runtime_requests_name_code(const RuntimeRequests *requests, Catalog *catalog,
                               uint32_t *locations);

/* For the request's address at `position`. Returns -ENOENT if the runtime has no rule. */
int runtime_requests_find_rule(const RuntimeRequests *requests, size_t position, UnwindRule *out);
