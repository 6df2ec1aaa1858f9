/*
 * The half of the BPF program that finds the file which a thread waits on. It takes no lock and no
 * reference, and so reads only through the helpers that cannot fault.
 *
 * The verifier checks a global function once, and a static one at every call. So those with a loop
 * are global, which makes them take addresses as numbers.
 */
#pragma once

#include "daemon/bpf/kernel.h"
#include "daemon/waiting/bpf/task-record.h"

enum {
    PATH_STEPS_MAX = 48,    /* folders and mounts */
    POLL_STACK_WORDS = 384, /* select() has its table within 2.5 KB of the top of the stack */
};

const volatile TaskQuery query SEC(".rodata.query");

/* Too large for BPF's stack. One thread runs the program, so they need no lock. */
static TaskRecord record;
static uint64_t stack_words[POLL_STACK_WORDS];

static bool add_name(const void *name)
{
    uint64_t used = record.file.name_bytes;
    if (used >= PATH_PART_BYTES)
        return false;
    long bytes = bpf_probe_read_kernel_str(record.file.name + used, PATH_PART_BYTES, name);
    if (bytes <= 0 || bytes == PATH_PART_BYTES)
        return false;
    record.file.name_bytes = used + bytes;
    return true;
}

/* Adds the names up to the root of the thread's mount namespace. */
__noinline int add_path(uint64_t path_address)
{
    const struct path *path = (void *)path_address;
    struct dentry *dentry = BPF_CORE_READ(path, dentry);
    struct mount *mount =
        (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
    for (int step = 0; step < PATH_STEPS_MAX; step++) {
        if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
            if (parent == mount)
                return 0;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = parent;
            continue;
        }
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (!add_name(BPF_CORE_READ(dentry, d_name.name)) || parent == dentry)
            break;
        dentry = parent;
    }
    record.file.lacks_root = true;
    return 0;
}

/* An accepted socket inherits its listener's backlog, and any other has none. */
static void describe_internet_socket(const struct sock *socket, bool listens)
{
    const struct sock_common *common = &socket->__sk_common;
    TaskFile *file = &record.file;
    file->port =
        listens ? BPF_CORE_READ(common, skc_num) : bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    if (!listens && file->port != 0)
        file->role = BPF_CORE_READ(socket, sk_max_ack_backlog) ? SOCKET_ACCEPTED : SOCKET_CLIENT;

    if (file->family == AF_INET && listens)
        bpf_core_read(file->address, sizeof(uint32_t), &common->skc_rcv_saddr);
    else if (file->family == AF_INET)
        bpf_core_read(file->address, sizeof(uint32_t), &common->skc_daddr);
    else if (bpf_core_field_exists(common->skc_v6_daddr) && listens)
        bpf_core_read(file->address, sizeof(file->address), &common->skc_v6_rcv_saddr);
    else if (bpf_core_field_exists(common->skc_v6_daddr))
        bpf_core_read(file->address, sizeof(file->address), &common->skc_v6_daddr);
}

/* Both ends go by the listener's name, which an accepted socket shares. */
static void describe_unix_socket(const struct unix_sock *socket, bool listens)
{
    const struct unix_sock *peer = BPF_CORE_READ(socket, peer);
    const struct unix_address *name = BPF_CORE_READ(socket, addr);
    const struct unix_address *peer_name = BPF_CORE_READ(peer, addr);
    if (peer_name && BPF_CORE_READ(name, refcnt.refs.counter) <= 1) {
        record.file.role = SOCKET_CLIENT;
        name = peer_name;
    } else if (!listens && name && peer) {
        record.file.role = SOCKET_ACCEPTED;
    }

    uint64_t bytes = BPF_CORE_READ(name, len) - sizeof(name->name[0].sun_family);
    if (bytes <= sizeof(name->name[0].sun_path) &&
        bpf_core_read(record.file.name, bytes, &name->name[0].sun_path) == 0)
        record.file.name_bytes = bytes;
}

__noinline int describe_file(uint64_t file_address)
{
    const struct file *file = (void *)file_address;
    if (!file)
        return 0;
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    record.file.mode = BPF_CORE_READ(inode, i_mode);
    record.file.file_system = BPF_CORE_READ(inode, i_sb, s_magic);
    if ((record.file.mode & S_IFMT) != S_IFSOCK)
        return query.wants_targets ? add_path((uint64_t)&file->f_path) : 0;

    const struct socket *holder = BPF_CORE_READ(file, private_data);
    const struct sock *socket = BPF_CORE_READ(holder, sk);
    uint16_t family = record.file.family = BPF_CORE_READ(socket, __sk_common.skc_family);
    bool listens = BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_LISTEN;
    record.file.role = listens ? SOCKET_LISTENING : SOCKET_OTHER;
    if (family == AF_UNIX)
        describe_unix_socket((const void *)socket, listens);
    else if (family == AF_INET || family == AF_INET6)
        describe_internet_socket(socket, listens);
    return 0;
}

static struct file *file_of(const struct task_struct *task, uint32_t fd)
{
    const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = 0;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* The path as the program gave it, and the folder that it is relative to. */
static void describe_lookup(const struct task_struct *task)
{
    const struct nameidata *lookup = BPF_CORE_READ(task, nameidata);
    if (!query.wants_targets || !lookup || !add_name(BPF_CORE_READ(lookup, name, name)) ||
        record.file.name[0] == '/')
        return;
    int fd = BPF_CORE_READ(lookup, dfd);
    if (fd == AT_FDCWD) {
        const struct fs_struct *folders = BPF_CORE_READ(task, fs);
        add_path((uint64_t)&folders->pwd);
    } else {
        const struct file *folder = file_of(task, fd);
        add_path((uint64_t)&folder->f_path);
    }
}

/*
 * Returns false unless this is the table of the poll under way, whose entries point back at it and
 * are still in their files' wait queues. One file may have two of those.
 */
__noinline int describe_poll_table(uint64_t table_address)
{
    const struct poll_wqueues *table = (void *)table_address;
    const struct poll_table_entry *first = &table->inline_entries[0];
    if (BPF_CORE_READ(first, wait.private) != table ||
        BPF_CORE_READ(first, wait.entry.next, prev) != &first->wait.entry)
        return false;

    const struct file *file = BPF_CORE_READ(first, filp);
    int count = BPF_CORE_READ(table, inline_index);
    if (count == 1 || (count == 2 && BPF_CORE_READ(table, inline_entries[1].filp) == file)) {
        record.file.awaits_room = (BPF_CORE_READ(first, key) & (POLLIN | POLLOUT)) == POLLOUT;
        describe_file((uint64_t)file);
    }
    return true;
}

/*
 * The list of descriptors is in user memory, which cannot be read without sleeping. But poll() and
 * select() keep a table of the files on the kernel's stack, and that names its thread.
 */
__noinline int describe_poll(uint64_t task_address, uint64_t stack_top)
{
    uint64_t start = stack_top - sizeof(stack_words);
    if (bpf_probe_read_kernel(stack_words, sizeof(stack_words), (void *)start) < 0)
        return 0;
    start -= bpf_core_field_offset(struct poll_wqueues, polling_task);
    for (uint64_t i = 0; i < POLL_STACK_WORDS; i++)
        if (stack_words[i] == task_address && describe_poll_table(start + i * sizeof(uint64_t)))
            break;
    return 0;
}
