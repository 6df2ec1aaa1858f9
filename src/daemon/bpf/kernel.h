/*
 * The kernel's types, with only the fields that are read. libbpf finds their offsets in the running
 * kernel's BTF. Every type here is built into any kernel: to look for one in the modules' BTF takes
 * CAP_SYS_ADMIN.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What libbpf's headers expect of the kernel's. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

enum { BPF_MAP_TYPE_HASH = 1, BPF_F_NO_PREALLOC = 1, BPF_ANY = 0 };
enum { BPF_MAP_TYPE_PERCPU_ARRAY = 6, BPF_MAP_TYPE_RINGBUF = 27 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2, BPF_RB_AVAIL_DATA = 0 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, TCP_LISTEN = 10, AT_FDCWD = -100 };
enum { S_IFMT = 0170000, S_IFSOCK = 0140000, POLLIN = 0x1, POLLOUT = 0x4 };
enum { PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000 };
enum { RWSEM_WRITER_LOCKED = 0x1, RWSEM_FLAG_WAITERS = 0x2 };
enum {
    TASK_INTERRUPTIBLE = 0x1,
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_STOPPED = 0x4,
    TASK_TRACED = 0x8,
    TASK_PARKED = 0x40,
    TASK_NOLOAD = 0x400,
    TASK_FROZEN = 0x8000,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next, *prev;
};

/* Files */

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root, pwd;
};

struct filename {
    const char *name;
};

struct nameidata {
    struct filename *name;
    int dfd;
};

struct wait_queue_entry {
    void *private;
    struct list_head entry;
};

struct poll_table_entry {
    struct file *filp;
    unsigned key;
    struct wait_queue_entry wait;
};

struct poll_wqueues {
    struct task_struct *polling_task;
    int inline_index;
    struct poll_table_entry inline_entries[2];
};

/* Sockets */

struct in6_addr {
    uint8_t in6_u[16];
};

struct sock_common {
    uint32_t skc_daddr, skc_rcv_saddr;
    uint16_t skc_dport, skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    uint32_t sk_max_ack_backlog;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    unsigned short sun_family;
    char sun_path[108];
};

struct refcount_struct {
    struct {
        int counter;
    } refs;
};

struct unix_address {
    struct refcount_struct refcnt;
    int len;
    struct sockaddr_un name[];
};

struct unix_sock {
    struct unix_address *addr;
    struct unix_sock *peer;
};

/* Tasks */

struct kernfs_node {
    uint64_t id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct rw_semaphore {
    struct {
        int64_t counter;
    } count;
};

struct mm_struct {
    struct rw_semaphore mmap_lock;
    unsigned long arg_start, arg_end;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct rq {
    uint64_t clock;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long long run_delay, last_arrival, last_queued;
};

struct cred {
    struct {
        uint32_t val;
    } euid;
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* arm64 */
};

struct task_struct {
    char comm[16];
    unsigned __state, flags;
    int on_cpu, exit_state;
    unsigned in_iowait : 1, frozen : 1;
    int pid;
    struct pid *thread_pid;
    struct task_struct *real_parent, *group_leader;
    uint64_t start_time;
    unsigned long nvcsw, nivcsw;
    struct sched_entity se;
    struct sched_info sched_info;
    const struct cred *real_cred;
    struct css_set *cgroups;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct nameidata *nameidata;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

/* Perf events */

struct perf_buffer {
    struct {
        struct {
            int64_t counter;
        } a;
    } head;
};

struct perf_event {
    struct perf_event *parent;
    struct perf_buffer *rb;
    uint64_t id;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

#pragma clang attribute pop

static inline const struct upid *id_at(const struct pid *pid, uint64_t level)
{
    return (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
           level * bpf_core_type_size(struct upid);
}

/* The verifier lets only numbers into a global function, or into arithmetic on its context. */
static inline uint64_t as_number(const void *pointer)
{
    uint64_t number = 0;
    bpf_probe_read_kernel(&number, sizeof(number), &pointer);
    return number;
}
