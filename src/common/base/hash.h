/* Hash functions: seeded ones for tables in memory, and stable ones for all that outlives them. */
#pragma once

#include "common/base/macro.h"

/*
 * The same in every process and every release. Checksums and keys that are stored or sent to
 * another process use these, as does anything that decides what is printed.
 */
uint64_t stable_hash_bytes(const void *data, size_t size);

static inline uint64_t stable_hash_pair(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a * UINT64_C(0x9e3779b97f4a7c15)) ^ b;
    mixed = (mixed ^ (mixed >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ (mixed >> 32);
}

/* Drawn at random before main(), and never changed. */
extern uint64_t hash_seed;

/*
 * Different in each process, so that a user cannot choose names or addresses that collide in a
 * table and make it slow.
 */
uint64_t hash_bytes(const void *data, size_t size);

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    return stable_hash_pair(stable_hash_pair(hash_seed, a), b);
}
