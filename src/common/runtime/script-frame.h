/*
 * A frame of a script, as it is copied at the sample. It is a few numbers, which only the
 * runtime's reader in the symbolizer understands. BPF programs include this file too.
 */
#pragma once

#include <stdint.h>

enum { SCRIPT_STACK_MAX_FRAMES = 256 }; /* a deeper stack loses its outer frames, and is marked */

/* Equal keys in one process have equal names. */
typedef struct ScriptKey {
    uint64_t function; /* the runtime address of the object that describes the function */
    uint64_t code;     /* that of its compiled code or its bytecode, where that is another object */
    uint32_t position; /* of the instruction in that code */

    /* A digest of the object as it was sampled, which tells it from a later one in its place. */
    uint32_t tag;

    /* Only PHP has these, as its keys must outlast its functions; see php-walker.h. */
    uint64_t scope;
    uint32_t first_line, unused;
} ScriptKey;

typedef struct ScriptFrame {
    ScriptKey key;

    /*
     * An address in the native frame that runs this one. It is 0 if that is the native frame of
     * the next caller as well, and SCRIPT_FRAME_ENTRY if it is not, but no address is known.
     */
    uint64_t stack_address;
} ScriptFrame;

enum { SCRIPT_FRAME_ENTRY = 1 };

/* Adds a word to a digest, from which tags are made. */
static inline uint64_t tag_mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15;
    return digest ^ (digest >> 32);
}
