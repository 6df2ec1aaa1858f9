#pragma once

extern char _GLOBAL_OFFSET_TABLE_[];

/* A stub is one jump, which a sample may never hit unless its slot has to come from memory. */
__attribute__((always_inline)) static inline void evict_plt_slots(void)
{
#ifdef __x86_64__
    for (int line = 0; line < 4; line++)
        __builtin_ia32_clflush(_GLOBAL_OFFSET_TABLE_ + 64 * line);
    __builtin_ia32_mfence();
#endif
}
