/* The plan for PHP: see php-walker.h. */
#pragma once

#include <stdint.h>

/* Offsets in a zend_op_array, where the first line follows the file. */
typedef struct PhpOpArrayPlan {
    uint32_t opcodes, opcode_count, file, unused;
} PhpOpArrayPlan;

typedef struct PhpPlan {
    uint64_t current_frame; /* the runtime address of the pointer to the main thread's frame */
    PhpOpArrayPlan op_array;
} PhpPlan;
