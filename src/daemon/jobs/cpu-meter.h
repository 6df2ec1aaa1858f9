/*
 * Adds up the CPU time of the always-on recording, apart from that of clients in the same daemon.
 *
 * Each thread has a switch, which is off at first. The threads, pools and workers that it makes
 * while that is on are metered, and so is all that those make in turn. Any thread may call these.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Sets the calling thread's switch, and returns how it stood. Its own time is not affected. */
bool cpu_meter_switch(bool on);
bool cpu_meter_is_on(void);

/* As pthread_create(), but it returns a negative errno. */
int cpu_meter_create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument);

/* The first does nothing while the switch is off. Remove a worker before it is reaped. */
void cpu_meter_add_worker(pid_t pid);
void cpu_meter_remove_worker(pid_t pid);

/*
 * The same for a BPF program, which is removed before it is closed. The kernel times programs only
 * while kernel.bpf_stats_enabled is set, and otherwise they count as nothing.
 */
void cpu_meter_add_program(int fd);
void cpu_meter_remove_program(int fd);

/* Since the daemon started, with all that has ended. */
uint64_t cpu_meter_read_ns(void);
