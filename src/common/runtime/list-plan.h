/*
 * The plan for a runtime whose frames are a linked list: see list-walker.h.
 *
 * The walker copies the start of each frame and of each function at once, so their fields are
 * numbers of 8-byte words. Those of other objects are offsets in bytes.
 */
#pragma once

#include <stdint.h>

enum {
    LIST_FRAME_WORDS = 16,
    LIST_FUNCTION_WORDS = 32,
    LIST_TAG_FIELDS = 4,
    LIST_TAG_TEXTS = 3,
    LIST_TEXT_BYTES = 64, /* a longer text is known by its length and its end */
};

/* Some bits of a word. A mask of 0 means that the runtime has no such field. */
typedef struct ListField {
    uint64_t word, mask;
} ListField;

/* It holds where the runtime has the field, and that has the value. */
typedef struct ListTest {
    ListField field;
    uint64_t value;
} ListTest;

/* A string that a function points to. */
typedef struct ListText {
    uint8_t word;         /* in the function; 0 for no text */
    uint8_t length, data; /* offsets in the string */

    /*
     * For CPython's str, else 0: where the characters are unless all are ASCII. The flags that tell
     * that, and their width, lie 16 bytes past the length.
     */
    uint8_t wide_data;
} ListText;

/*
 * A list of interpreters, each with a list of thread states. A state names its thread by its
 * pthread_t, which points to the C library's record of the thread.
 */
typedef struct ListThreads {
    uint64_t interpreters; /* the runtime address of the pointer to the first */
    uint32_t next_interpreter, first_state;
    uint32_t next_state, pthread;
    uint32_t tid; /* in the C library's record */

    /* The state's pointer to its innermost frame. */
    uint32_t frame;

    /*
     * Where `activation` is not 0, each call of the interpreter keeps a record on the native stack,
     * and this is the state's pointer to the innermost. If `frame` is 0, the record has the frame.
     */
    uint32_t activation, activation_frame, previous_activation;
    uint32_t unused;
} ListThreads;

/* How to tell the first frame of each call of the interpreter. */
typedef enum ListEntries {
    LIST_ENTRIES_ALL,    /* each frame has a call of its own */
    LIST_ENTRIES_MARKED, /* it passes `entry` */
    LIST_ENTRIES_SHIMS,  /* its caller passes `entry`, and is a shim on the native stack */
} ListEntries;

/* Offsets in PHP's zend_op_array, where the first line follows the file. */
typedef struct PhpKeyPlan {
    uint32_t opcodes, opcode_count, file, unused;
} PhpKeyPlan;

typedef struct ListPlan {
    /* The runtime address of the pointer to the main thread's frame, or 0 if each has its own. */
    uint64_t current_frame;
    ListThreads threads;

    /* In a frame. One without a function is passed over. */
    uint32_t frame_bytes;
    uint32_t entries;
    ListTest entry;
    ListField previous, function, position; /* the key has the low 32 bits of the position */
    ListField context;                      /* what else the reader needs, as the key's `code` */

    /* In a function. */
    uint64_t function_bytes;
    ListTest hidden; /* it is the runtime's own */
    ListField tag_fields[LIST_TAG_FIELDS];
    ListText tag_texts[LIST_TAG_TEXTS];
    uint32_t unused;

    PhpKeyPlan php; /* unless it is zeros, php-key.h makes the keys */
} ListPlan;
