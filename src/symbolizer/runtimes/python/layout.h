/*
 * Where a build of CPython keeps its fields. All of this follows from the file alone, so a process
 * can be read from its first instruction. The numbers are offsets in bytes, which are the same on
 * x86-64 and arm64, and 0 stands for a field that a version lacks.
 */
#pragma once

#include "common/base/error.h"
#include "common/runtime/python-plan.h"
#include "symbolizer/elf/elf-file.h"
#include "symbolizer/runtimes/python/line-table.h"

/* These count from an object's header, as `ob_refcnt` does in a build with a GIL. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of a str, a bytes or a tuple; of a code object, in units */
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STR_STATE = 32,
};

typedef struct PythonFrameLayout {
    uint32_t previous, code, globals, position;
    PythonEntries entries;
    uint32_t entry; /* the byte `is_entry`, or `owner` */
} PythonFrameLayout;

typedef struct PythonCodeLayout {
    uint32_t first_line, version, file, name, lines;
    uint32_t size;        /* its type's basic size; since 3.11 the bytecode follows */
    uint32_t thread_code; /* the threads' own copies of the bytecode */
} PythonCodeLayout;

/* Only a version whose code objects lack qualified names needs this, and a frame's `globals`. */
typedef struct PythonFunctionLayout {
    uint32_t code, globals, closure, dict, qualified_name;
} PythonFunctionLayout;

typedef struct PythonStrLayout {
    uint32_t ascii_data, wide_data;
    uint32_t state_shift; /* of its flags */
} PythonStrLayout;

typedef struct PythonLayout {
    uint32_t minor;
    uint32_t header;       /* where an object's header begins; not 0 in a free-threaded build */
    PythonThreads threads; /* with `interpreters` as an ELF address */
    PythonFrameLayout frame;
    PythonCodeLayout code;
    PythonFunctionLayout function;
    PythonStrLayout str;
    PythonLineFormat line_format;
} PythonLayout;

/* -ENOTSUP is for a version or build that is not known. */
int python_layout_find(PythonLayout *out, const ElfFile *file, Error *error);

void python_layout_make_plan(const PythonLayout *layout, uint64_t load_bias, PythonPlan *out);
