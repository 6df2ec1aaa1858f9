#include <sys/mman.h>
#include <sys/wait.h>

#include "common/base/hash.h"
#include "common/base/io.h"
#include "support/unit.h"

/* Spools and push's state hold such values, and these are what the first release computed. */
START_TEST(stable_hashes_never_change)
{
    ck_assert_uint_eq(stable_hash_bytes("perfsnap", 8), 0xa187efd5f7c826a2);
    ck_assert_uint_eq(stable_hash_pair(1, 2), 0xc5cd875f9328bfb5);
}

typedef struct Hashes {
    uint64_t of_bytes, of_pair;
} Hashes;

static Hashes seeded_hashes(void)
{
    return (Hashes){hash_bytes("perfsnap", 8), hash_pair(1, 2)};
}

/* With this variable set, the program writes its hashes to standard output and does no more. */
#define ONLY_PRINT "PERFSNAP_TEST_PRINT_HASHES"

__attribute__((constructor)) static void print_hashes_if_asked(void)
{
    Hashes hashes = seeded_hashes();
    if (getenv(ONLY_PRINT))
        _exit(io_write_all(STDOUT_FILENO, &hashes, sizeof(hashes)) < 0);
}

static Hashes hashes_of_a_new_process(void)
{
    AUTO_CLOSE int fd = OK(memfd_create("hashes", MFD_CLOEXEC));
    pid_t child = OK(fork());
    if (child == 0) {
        dup2(fd, STDOUT_FILENO);
        setenv(ONLY_PRINT, "1", 1);
        execl("/proc/self/exe", "hash", NULL);
        _exit(EXIT_FAILURE);
    }
    OK(waitpid(child, NULL, 0));
    Hashes hashes;
    OK(io_pread_all(fd, &hashes, sizeof(hashes), 0));
    return hashes;
}

START_TEST(seeded_hashes_differ_between_processes)
{
    Hashes ours = seeded_hashes();
    Hashes theirs = hashes_of_a_new_process();
    ck_assert_uint_ne(ours.of_bytes, theirs.of_bytes);
    ck_assert_uint_ne(ours.of_pair, theirs.of_pair);
}

START_TEST(pairs_chosen_to_collide_without_the_seed_are_spread)
{
    enum { PAIRS = 1000, SLOTS = 1024 };
    unsigned in_slot[SLOTS] = {0};
    for (uint64_t a = 0; a < PAIRS; a++) {
        uint64_t b = a * UINT64_C(0x9e3779b97f4a7c15);
        ck_assert_uint_eq(stable_hash_pair(a, b), stable_hash_pair(0, 0));
        unsigned sharing = ++in_slot[hash_pair(a, b) % SLOTS];
        ck_assert_uint_lt(sharing, 20);
    }
}

UNIT_TESTS(stable_hashes_never_change, seeded_hashes_differ_between_processes,
           pairs_chosen_to_collide_without_the_seed_are_spread)
