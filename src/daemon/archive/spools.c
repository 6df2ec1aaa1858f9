#include "daemon/archive/spools.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/io.h"
#include "common/base/sort.h"
#include "common/spool/snapshot-name.h"

void spools_deinit(Spools *spools)
{
    VEC_FOREACH (spool, &spools->held)
        closep(&spool->fd);
    VEC_DEINIT(&spools->held);
}

int spools_hold(Spools *spools, uint64_t sequence, int fd)
{
    if (fd < 0)
        return 0;
    TRY(VEC_RESERVE(&spools->held, 1));
    int copy = TRY(SYS(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
    spools->held.items[spools->held.count++] = (HeldSpool){sequence, copy};
    return 0;
}

static const HeldSpool *find_held(const Spools *spools, uint64_t sequence)
{
    VEC_FOREACH (spool, &spools->held)
        if (spool->sequence == sequence)
            return spool;
    return NULL;
}

int spools_list(const Spools *spools, U64Vec *out)
{
    CLEANUP(text_list_deinit) TextList files = {0};
    TRY(disk_list(spools->folder_fd, &files));
    VEC_FOREACH (file, &files) {
        uint64_t sequence;
        if (spool_name_parse(*file, &sequence) == 0 && !find_held(spools, sequence))
            TRY(VEC_PUSH(out, sequence));
    }
    VEC_FOREACH (spool, &spools->held)
        TRY(VEC_PUSH(out, spool->sequence));
    VEC_SORT(out, compare_u64);
    return 0;
}

int spools_open(const Spools *spools, uint64_t sequence)
{
    const HeldSpool *held = find_held(spools, sequence);
    if (!held)
        return SYS(openat(spools->folder_fd, spool_name_format(sequence).text,
                          O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));

    /* A memfd has mode 0777, so a client could open it again for writing. */
    TRY(SYS(fchmod(held->fd, 0600)));
    return io_reopen(held->fd, O_RDONLY);
}

int spools_open_next(const Spools *spools, uint64_t after, uint64_t *out_sequence)
{
    AUTO_VEC U64Vec sequences = {0};
    TRY(spools_list(spools, &sequences));
    VEC_FOREACH (sequence, &sequences) {
        int fd = *sequence > after ? spools_open(spools, *sequence) : -ENOENT;
        if (fd != -ENOENT) {
            *out_sequence = *sequence;
            return fd;
        }
    }
    return -ENOENT;
}
