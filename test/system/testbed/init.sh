#!/bin/busybox sh
# shellcheck shell=sh
# The first process of the arm64 guest.
/bin/busybox --install -s /bin
mkdir -p /dev /etc /proc /run /sys /tmp /var/lib
chmod 1777 /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tracefs trace /sys/kernel/tracing
mount -t cgroup2 cgroup /sys/fs/cgroup
hostname guest
printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >/etc/group
ln -s /usr/local/lib/*.so.* /lib

until [ -b /dev/nvme0n1 ]; do sleep 0.05; done
sh /test/inside.sh /dev/nvme0n1
poweroff -f
