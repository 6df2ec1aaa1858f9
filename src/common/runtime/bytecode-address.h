/*
 * A frame of HotSpot's interpreter as one word, which no real address equals. It takes the place of
 * the interpreter's own address in a stack. So it is dated and named as JIT code is, which it must
 * be: a Method's address is used again once its class has been unloaded.
 *
 * From the top: 0, 1, the Method's address without its 3 lowest bits, whether the bytecode is
 * known, and the 16 lowest bits of its address. No method has more bytecodes than those tell apart.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BYTECODE_KNOWN_BIT = 16, BYTECODE_METHOD_SHIFT = 14, BYTECODE_MARK_BIT = 62 };
#define BYTECODE_METHOD_MASK ((UINT64_C(1) << 48) - 8)

/* `bytecode` may be 0. The result is 0 if no Method can lie at `method`. */
static inline uint64_t bytecode_address(uint64_t method, uint64_t bytecode)
{
    if (method == 0 || (method & ~BYTECODE_METHOD_MASK))
        return 0;
    return UINT64_C(1) << BYTECODE_MARK_BIT | method << BYTECODE_METHOD_SHIFT |
           (uint64_t)(bytecode != 0) << BYTECODE_KNOWN_BIT | (uint16_t)bytecode;
}

static inline bool is_bytecode_address(uint64_t address)
{
    return address >> BYTECODE_MARK_BIT == 1;
}

static inline uint64_t bytecode_address_method(uint64_t address)
{
    return address >> BYTECODE_METHOD_SHIFT & BYTECODE_METHOD_MASK;
}

/* The distance from a method's first bytecode, or UINT32_MAX. */
static inline uint32_t bytecode_address_index(uint64_t address, uint64_t first_bytecode)
{
    return address >> BYTECODE_KNOWN_BIT & 1 ? (uint16_t)(address - first_bytecode) : UINT32_MAX;
}
