/*
 * The plan for CPython: see python-walker.h. A function here is a code object.
 *
 * The walker copies the start of each frame and of each function at once, so their fields are
 * numbers of 8-byte words. Those of other objects are offsets in bytes.
 */
#pragma once

#include <stdint.h>

enum {
    PYTHON_FRAME_WORDS = 16,
    PYTHON_FUNCTION_WORDS = 32,
    PYTHON_TAG_FIELDS = 4,
    PYTHON_TAG_TEXTS = 3,
};

/* Some bits of a word. A mask of 0 means that the runtime has no such field. */
typedef struct PythonField {
    uint64_t word, mask;
} PythonField;

/* It holds where the runtime has the field, and that has the value. */
typedef struct PythonTest {
    PythonField field;
    uint64_t value;
} PythonTest;

/* A string that a function points to. */
typedef struct PythonText {
    uint8_t word;         /* in the function; 0 for no text */
    uint8_t length, data; /* offsets in the string */

    /*
     * For a str, else 0: where the characters are unless all are ASCII. The flags that tell
     * that, and their width, lie 16 bytes past the length.
     */
    uint8_t wide_data;
} PythonText;

/*
 * A list of interpreters, each with a list of thread states. A state names its thread by its
 * pthread_t, which points to the C library's record of the thread.
 */
typedef struct PythonThreads {
    uint64_t interpreters; /* the runtime address of the pointer to the first */
    uint32_t next_interpreter, first_state;
    uint32_t next_state, pthread;
    uint32_t tid; /* in the C library's record */

    /* The state's pointer to its innermost frame. */
    uint32_t frame;

    /*
     * Where `cframe` is not 0, each call of the interpreter keeps a record on the native stack,
     * and this is the state's pointer to the innermost. If `frame` is 0, the record has the frame.
     */
    uint32_t cframe, cframe_frame, previous_cframe;
    uint32_t unused;
} PythonThreads;

/* How to tell the first frame of each call of the interpreter. */
typedef enum PythonEntries {
    PYTHON_ENTRIES_ALL,    /* each frame has a call of its own */
    PYTHON_ENTRIES_MARKED, /* it passes `entry` */
    PYTHON_ENTRIES_SHIMS,  /* its caller passes `entry`, and is a shim on the native stack */
} PythonEntries;

typedef struct PythonPlan {
    PythonThreads threads;

    /* In a frame. One without a function is passed over. */
    uint32_t frame_bytes;
    uint32_t entries;
    PythonTest entry;
    PythonField previous, function, position; /* the key has the low 32 bits of the position */
    PythonField globals; /* the key's `code`, where qualified names are searched for */

    /* In a function. */
    uint64_t function_bytes;
    PythonTest hidden; /* it is the runtime's own */
    PythonField tag_fields[PYTHON_TAG_FIELDS];
    PythonText tag_texts[PYTHON_TAG_TEXTS];
    uint32_t unused;
} PythonPlan;
