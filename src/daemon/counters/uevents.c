#include "daemon/counters/uevents.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include "common/base/text.h"

enum {
    KERNEL_GROUP = 1, /* udev repeats the events in the next one */
    UEVENTS_AT_ONCE = 256,
};

int uevents_open(void)
{
    int type = SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    AUTO_CLOSE int fd = TRY(SYS(socket(AF_NETLINK, type, NETLINK_KOBJECT_UEVENT)));
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP};
    TRY(SYS(bind(fd, (struct sockaddr *)&address, sizeof(address))));
    return take_fd(&fd);
}

UeventNews uevents_read(int fd)
{
    UeventNews news = {0};
    for (int i = 0; i < UEVENTS_AT_ONCE; i++) {
        char heading[64] = ""; /* ACTION@PATH; the rest of the message is dropped */
        long r = SYS(recv(fd, heading, sizeof(heading) - 1, 0));
        if (r < 0 && r != -ENOBUFS)
            break;
        const char *path = strchrnul(heading, '@');
        news.cpus |= r == -ENOBUFS || text_after(path, "@/devices/system/cpu/");
        news.modules |= r == -ENOBUFS || text_after(path, "@/module/");
    }
    return news;
}
