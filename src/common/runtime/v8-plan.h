/* The plan for V8, and the keys that v8-walker.h makes by it. Offsets are in bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/runtime/script-frame.h"

/* In an Isolate, which is the state of one thread's JavaScript. */
typedef struct V8IsolatePlan {
    uint32_t builtin;      /* the address of some builtin, in the copy of them that it runs */
    uint32_t entry_sp;     /* above all its frames, or 0 while it has none */
    uint32_t exit_fp;      /* of the frame that has called C++, or 0 */
    uint32_t fast_call_fp; /* likewise, for a call that sets up no frame of its own */
    uint32_t fast_call_pc;
    uint32_t unused;
} V8IsolatePlan;

typedef struct V8Plan {
    uint64_t text_start, text_end; /* the runtime addresses of the file's code */
    V8IsolatePlan isolate;
    int32_t next_exit_fp; /* from an entry frame's pointer: the exit frame before it, or 0 */
    uint32_t function_shared, shared_script;
    uint16_t script_type, debug_info_type, oddball_type;
    uint8_t is_arm64; /* no bool, as a plan may hold any bytes */
    uint8_t unused[5];
} V8Plan;

/* What has been the same from V8 10 on. */
enum {
    V8_ADDRESS_BITS = 48,
    V8_MAP_TYPE = 12,
    V8_SCRIPT_ID = 64,
    V8_DEBUG_INFO_SCRIPT = 24,
};

/* The part of a SharedFunctionInfo that begins at `shared_script`. */
typedef struct V8SharedPart {
    uint64_t script; /* or a DebugInfo that has it; a builtin has `undefined` */
    uint32_t unused[2];
    uint32_t flags;
    uint32_t literal_id; /* numbers the functions of a script; 0 is its top level */
} V8SharedPart;

/* A word is a pointer to an object, plus 1, or a small integer in the upper half. */
static inline bool v8_is_object(uint64_t word)
{
    return (word & 7) == 1;
}

static inline bool v8_is_integer(uint64_t word)
{
    return (uint32_t)word == 0;
}

/*
 * A key's `function` is a SharedFunctionInfo, which only a compaction of the old generation moves.
 * Its tag is of two numbers that no other function of the isolate ever has.
 */
static inline uint32_t v8_function_tag(uint64_t script_id_word, uint32_t literal_id)
{
    return (uint32_t)tag_mix(0, script_id_word | literal_id);
}

/*
 * In compiled code, a key's `code` is the instruction's address, and its `position` a digest of the
 * bytes there. That is odd if the instruction was sampled, and even for a return address.
 * Otherwise `code` is 0, and `position` is the interpreter's, or 0.
 *
 * A sampled instruction may be in the prologue or epilogue of a function that the key's has called.
 * Those look alike, so the digest reaches back to the header before a prologue.
 */
enum { V8_SAMPLED_WORDS = 16 };

static inline uint64_t v8_sampled_words_address(uint64_t address)
{
    uint64_t half = V8_SAMPLED_WORDS * sizeof(uint64_t) / 2;
    return (address & -half) - half;
}

static inline uint32_t v8_sampled_digest(const uint64_t words[V8_SAMPLED_WORDS])
{
    uint64_t digest = 0;
    for (int i = 0; i < V8_SAMPLED_WORDS; i++)
        digest = tag_mix(digest, words[i]);
    return (uint32_t)digest | 1;
}

static inline uint32_t v8_call_digest(uint64_t word_before_return)
{
    return (uint32_t)tag_mix(0, word_before_return) & ~1U;
}
