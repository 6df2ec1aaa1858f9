#include "common/base/clock.h"
#include "daemon/processes/ancestors.h"
#include "daemon/processes/filter.h"
#include "daemon/processes/proc-scan.h"
#include "support/unit.h"

#define CODE UINT64_C(0x7f0000001000)

/* Each record comes one millisecond after the last. */
static uint64_t tick(Processes *table)
{
    return table->files.now_ns += NS_PER_MS;
}

static void apply(Processes *table, SidebandRecord record)
{
    record.time_ns = tick(table);
    record.tid = record.tid ? record.tid : record.pid;
    record.parent_tid = record.parent_pid;
    processes_apply(table, &record);
}

static void map(Processes *table, pid_t pid, uint64_t start, const char *path)
{
    FileKey key = {8, 1, hash_bytes(path, strlen(path)), 1};
    apply(table, (SidebandRecord){SIDEBAND_MMAP, .pid = pid, .name = path, .start = start,
                                  .end = start + 0x1000, .file = key});
}

static void exec(Processes *table, pid_t pid, const char *path)
{
    apply(table, (SidebandRecord){SIDEBAND_EXEC, .pid = pid, .name = strrchr(path, '/') + 1});
    map(table, pid, CODE, path);
}

static const char *file_at(Processes *table, pid_t pid, uint64_t address)
{
    const ProcessImage *image = processes_find(table, pid);
    const Mapping *mapping = image ? maps_find(image->maps, address) : NULL;
    return !mapping ? "nothing" : mapping->file ? mapping->file->name : "anonymous";
}

static void forget_nothing(UNUSED void *context, UNUSED PinnedFile *pinned)
{
    ck_abort_msg("no file was opened");
}

static void let_seconds_pass(Processes *table, int seconds)
{
    VEC_FOREACH (file, &table->files.wanted)
        files_set_opened(&table->files, *file, NULL, -ENOENT);
    table->files.wanted.count = 0;
    while (seconds-- > 0) {
        table->files.now_ns += NS_PER_S;
        processes_sweep(table);
        files_sweep(&table->files, forget_nothing, NULL);
    }
}

#define TABLE(name) CLEANUP(processes_deinit) Processes name = {.files.max_bytes = MIB}

START_TEST(a_fork_copies_the_maps_and_an_exec_drops_them)
{
    TABLE(table);
    exec(&table, 10, "/bin/sh");
    map(&table, 10, CODE + 0x5000, "/lib/readline.so");
    apply(&table, (SidebandRecord){SIDEBAND_FORK, .pid = 11, .parent_pid = 10});
    map(&table, 10, CODE + 0x5000, "/lib/other.so");
    ck_assert_str_eq(file_at(&table, 11, CODE + 0x5000), "/lib/readline.so");
    ck_assert_str_eq(processes_find(&table, 11)->exe, "/bin/sh");

    uint64_t id = processes_find(&table, 11)->id;
    exec(&table, 11, "/bin/cc");
    ck_assert_uint_ne(processes_find(&table, 11)->id, id);
    ck_assert_str_eq(file_at(&table, 11, CODE), "/bin/cc");
    ck_assert_str_eq(file_at(&table, 11, CODE + 0x5000), "nothing");
    ck_assert_str_eq(file_at(&table, 10, CODE), "/bin/sh");
}

START_TEST(a_program_lasts_until_its_last_thread_ends_and_its_files_go_within_10_s)
{
    TABLE(table);
    exec(&table, 10, "/bin/app");
    apply(&table, (SidebandRecord){SIDEBAND_FORK, .pid = 10, .tid = 12, .parent_pid = 10});
    apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 10});
    let_seconds_pass(&table, 60);
    ck_assert_str_eq(file_at(&table, 10, CODE), "/bin/app");

    apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 10, .tid = 12});
    ck_assert_str_eq(file_at(&table, 10, CODE), "/bin/app");
    let_seconds_pass(&table, 9);
    ck_assert_uint_eq(table.files.by_id.entries.count, 0);
    ck_assert_uint_eq(processes_bytes(&table), 0);
}

START_TEST(a_set_id_program_outlives_the_exit_record_of_its_exec)
{
    TABLE(table);
    apply(&table, (SidebandRecord){SIDEBAND_EXEC, .pid = 10, .name = "sudo"});
    apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 10});
    map(&table, 10, CODE, "/bin/sudo");
    let_seconds_pass(&table, 60);
    ck_assert_str_eq(file_at(&table, 10, CODE), "/bin/sudo");

    apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 10});
    let_seconds_pass(&table, 9);
    ck_assert_uint_eq(processes_bytes(&table), 0);
}

START_TEST(a_program_keeps_its_text_only_under_what_may_be_that_text_moved)
{
    static const struct {
        uint64_t start, end;
        const char *expected;
    } cases[] = {
        {CODE, CODE + 0x1000, "/bin/app"},
        {CODE - 0x1000, CODE - 0x1000 + 2 * MIB, "/bin/app"},
        {CODE, CODE + 0x3000, "anonymous"},
        {CODE - 0x1000, CODE - 0x1000 + 4 * MIB, "anonymous"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        TABLE(table);
        exec(&table, 10, "/bin/app");
        apply(&table, (SidebandRecord){SIDEBAND_MMAP, .pid = 10, .name = "//anon",
                                       .start = cases[i].start, .end = cases[i].end});
        ck_assert_str_eq(file_at(&table, 10, CODE), cases[i].expected);
    }
}

START_TEST(a_pid_used_again_keeps_nothing_of_its_past)
{
    TABLE(table);
    exec(&table, 10, "/bin/sh");
    exec(&table, 11, "/bin/old");
    apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 11});
    apply(&table, (SidebandRecord){SIDEBAND_FORK, .pid = 11, .parent_pid = 10});
    let_seconds_pass(&table, 60);
    ck_assert_str_eq(file_at(&table, 11, CODE), "/bin/sh");
    ck_assert_str_eq(processes_find(&table, 11)->name, "sh");
}

START_TEST(a_file_is_known_by_its_inode_and_generation)
{
    CLEANUP(files_deinit) Files files = {.max_bytes = MIB};
    File *file = files_get_mapped(&files, &(FileKey){8, 1, 100, 7}, "/bin/app", 1);
    ck_assert_ptr_eq(files_get_mapped(&files, &(FileKey){8, 1, 100, 0}, "/bin/app (deleted)", 2),
                     file);
    ck_assert_ptr_ne(files_get_mapped(&files, &(FileKey){8, 1, 100, 8}, "/bin/app", 3), file);
    ck_assert_ptr_ne(files_get_mapped(&files, &(FileKey){8, 2, 100, 7}, "/bin/app", 4), file);
}

/* A scan that finds pid 10 alone, running `path` in one thread. */
static ProcScan scan_of(Processes *table, const char *path)
{
    ProcScan scan = {.start_ns = tick(table)};
    ScannedProcess seen = {
        .pid = 10, .live_tid = 10, .read_ns = tick(table), .name = "app", .exe = strdup(path)};
    buffer_printf(&seen.maps, "7f0000001000-7f0000002000 r-xp 00001000 08:01 77      %s\n", path);
    OK(VEC_PUSH(&seen.tasks, (ScannedTask){10, "app"}));
    OK(VEC_PUSH(&scan.processes, seen));
    return scan;
}

START_TEST(a_proc_scan_makes_up_for_lost_records)
{
    TABLE(table);
    exec(&table, 10, "/bin/sh");
    exec(&table, 11, "/bin/gone");
    table.stale_ns = tick(&table);
    ck_assert(!processes_is_current(&table, processes_find(&table, 10)));

    CLEANUP(proc_scan_deinit) ProcScan scan = scan_of(&table, "/opt/my app");
    proc_scan_apply(&scan, &table);
    let_seconds_pass(&table, 5);
    ck_assert(processes_is_current(&table, processes_find(&table, 10)));
    ck_assert_str_eq(file_at(&table, 10, CODE), "/opt/my app");
    ck_assert_ptr_null(processes_find(&table, 11));
}

START_TEST(a_scanned_child_that_ran_its_parents_program_anew_inherits_no_jit_code)
{
    for (int is_fork = 0; is_fork < 2; is_fork++) {
        TABLE(table);
        exec(&table, 9, "/bin/app"); /* at the same address, as without ASLR */
        CLEANUP(proc_scan_deinit) ProcScan scan = scan_of(&table, "/bin/app");
        scan.processes.items[0].parent_pid = 9;
        scan.processes.items[0].is_fork = is_fork;
        proc_scan_apply(&scan, &table);
        ForkedFrom ancestors[JIT_ANCESTORS];
        processes_list_ancestors(&table, processes_find(&table, 10), ancestors);
        ck_assert_int_eq(ancestors[0].pid, is_fork ? 9 : 0);
    }
}

START_TEST(what_happens_during_a_proc_scan_wins_over_it)
{
    TABLE(table);
    table.stale_ns = tick(&table);
    CLEANUP(proc_scan_deinit) ProcScan first = scan_of(&table, "/bin/app");
    map(&table, 10, CODE + 0x5000, "/lib/plugin.so");
    apply(&table, (SidebandRecord){SIDEBAND_COMM, .pid = 10, .name = "renamed"});
    proc_scan_apply(&first, &table);
    ck_assert_str_eq(file_at(&table, 10, CODE), "/bin/app");
    ck_assert_str_eq(file_at(&table, 10, CODE + 0x5000), "/lib/plugin.so");
    ck_assert_str_eq(processes_find(&table, 10)->name, "renamed");

    table.stale_ns = tick(&table);
    CLEANUP(proc_scan_deinit) ProcScan second = scan_of(&table, "/bin/app");
    exec(&table, 10, "/bin/next");
    proc_scan_apply(&second, &table);
    ck_assert_str_eq(file_at(&table, 10, CODE), "/bin/next");
}

START_TEST(a_process_that_ends_during_a_proc_scan_stays_ended)
{
    TABLE(table);
    table.stale_ns = tick(&table);
    CLEANUP(proc_scan_deinit) ProcScan scan = scan_of(&table, "/bin/app");
    apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 10});
    proc_scan_apply(&scan, &table);
    let_seconds_pass(&table, 5);
    ck_assert_ptr_null(processes_find(&table, 10));
}

START_TEST(only_a_process_that_outlives_a_proc_scan_shares_a_file_that_was_mapped_after_it)
{
    for (int ends = 0; ends < 2; ends++) {
        TABLE(table);
        table.stale_ns = tick(&table);
        CLEANUP(proc_scan_deinit) ProcScan scan = scan_of(&table, "/bin/app");
        if (ends)
            apply(&table, (SidebandRecord){SIDEBAND_EXIT, .pid = 10});
        apply(&table, (SidebandRecord){SIDEBAND_MMAP, .pid = 11, .name = "/bin/app", .start = CODE,
                                       .end = CODE + 0x1000, .file = {8, 1, 77, 1}});
        proc_scan_apply(&scan, &table);
        const File *scanned = maps_find(processes_find(&table, 10)->maps, CODE)->file;
        const File *later = maps_find(processes_find(&table, 11)->maps, CODE)->file;
        ck_assert_int_eq(scanned != later, ends);
    }
}

static bool is_kept_in(SampleCgroup cgroup, const char *include, const char *exclude)
{
    ProcessImage image = {.name = "postmaster", .exe = (char[]){"/usr/bin/postgres"}};
    TextList includes = {(char **)&include, include != NULL, 1};
    TextList excludes = {(char **)&exclude, exclude != NULL, 1};
    return !filter_excludes(&includes, &excludes, &image, cgroup);
}

static bool is_kept_by(const char *include, const char *exclude)
{
    return is_kept_in((SampleCgroup){"/system.slice/db\\x2d1.service/main", true}, include,
                      exclude);
}

START_TEST(filters_fail_closed_where_the_cgroup_is_not_certain)
{
    SampleCgroup inherited = {"/public", .is_certain = false};
    ck_assert(!is_kept_in(inherited, NULL, "cgroup:/private"));
    ck_assert(!is_kept_in(inherited, "program:postgres", "cgroup:/private"));
    ck_assert(!is_kept_in(inherited, "cgroup:/public", NULL));
    ck_assert(is_kept_in(inherited, "cgroup:/", "program:sshd"));
    ck_assert(is_kept_in(inherited, "program:postgres", NULL));
}

START_TEST(filters_match_cgroups_with_all_below_them_and_programs_by_any_name)
{
    ck_assert(is_kept_by(NULL, NULL));
    ck_assert(is_kept_by("cgroup:/system.slice/db\\x2d1.service", NULL));
    ck_assert(is_kept_by("cgroup:*/db*.service", "cgroup:/system"));
    ck_assert(!is_kept_by("cgroup:/user.slice", NULL));
    ck_assert(!is_kept_by(NULL, "cgroup:/system.slice/"));
    ck_assert(!is_kept_by("cgroup:/", "program:postgres"));
    ck_assert(!is_kept_by(NULL, "program:postmaster"));
    ck_assert(!is_kept_by(NULL, "program:/usr/bin/*"));

    const char *const spellings[] = {
        "cgroup:system.slice/db*",
        "cgroup:/sys/fs/cgroup/system.slice",
        "cgroup:/sys/fs/cgroup",
        "cgroup:/sys/fs/cgroup/unified/system.slice/",
        "cgroup:/sys/fs/cgroup/cpu,cpuacct/system.slice",
        "cgroup:db\\x2d1.service",
        "cgroup:db\\x2d1",
        "cgroup:db*.service",
        "cgroup:/[s]ystem.slice",
    };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        ck_assert_msg(!is_kept_by(NULL, spellings[i]) && is_kept_by(spellings[i], NULL), "%s",
                      spellings[i]);
    const char *const others[] = {
        "cgroup:system",
        "cgroup:/main",
        "cgroup:db.service",
        "cgroup:*x2d1",
        "cgroup:/sys/fs/cgroup/unified/user.slice",
        "cgroup:/sys/fs/cgroupsystem.slice",
    };
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        ck_assert_msg(is_kept_by(NULL, others[i]), "%s", others[i]);
}

UNIT_TESTS(a_fork_copies_the_maps_and_an_exec_drops_them,
           a_program_lasts_until_its_last_thread_ends_and_its_files_go_within_10_s,
           a_set_id_program_outlives_the_exit_record_of_its_exec,
           a_program_keeps_its_text_only_under_what_may_be_that_text_moved,
           a_pid_used_again_keeps_nothing_of_its_past, a_file_is_known_by_its_inode_and_generation,
           a_proc_scan_makes_up_for_lost_records,
           a_scanned_child_that_ran_its_parents_program_anew_inherits_no_jit_code,
           what_happens_during_a_proc_scan_wins_over_it,
           a_process_that_ends_during_a_proc_scan_stays_ended,
           only_a_process_that_outlives_a_proc_scan_shares_a_file_that_was_mapped_after_it,
           filters_fail_closed_where_the_cgroup_is_not_certain,
           filters_match_cgroups_with_all_below_them_and_programs_by_any_name)
