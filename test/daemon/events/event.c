#include "daemon/events/parse.h"

#include "fake-sysfs.h"
#include "support/unit.h"

typedef struct Bench {
    FakeSysfs sysfs;
    Pmus pmus;
} Bench;

static Bench bench_of(FakeMachine machine)
{
    /* So that the tests can name another processor's events, with its prefix. */
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    Bench bench = {.sysfs = fake_sysfs_make(machine)};
    OK(pmus_init(&bench.pmus, bench.sysfs.path, NULL));
    return bench;
}

static void bench_deinit(Bench *bench)
{
    pmus_deinit(&bench->pmus);
    fake_sysfs_remove(&bench->sysfs);
}

#define BENCH(machine) CLEANUP(bench_deinit) Bench bench = bench_of(machine)

static Event parse(const Bench *bench, const char *text)
{
    Event event;
    Error error = {0};
    ck_assert_msg(event_parse(&bench->pmus, text, &event, &error) == 0, "%s", error.text);
    return event;
}

static struct perf_event_attr attr_of(const Bench *bench, const char *text)
{
    return parse(bench, text).codes[0].attr;
}

static void expect_code(const Bench *bench, const char *text, int cpu, uint32_t type,
                        uint64_t config)
{
    Event event = parse(bench, text);
    const EventCode *code = event_code_on(&event, cpu);
    ck_assert_msg(code, "%s does not count on CPU %d", text, cpu);
    ck_assert_msg(code->attr.type == type && code->attr.config == config, "%s is %u:%#llx", text,
                  code->attr.type, code->attr.config);
}

static bool counts_on(const Bench *bench, const char *text, int cpu)
{
    Event event = parse(bench, text);
    return event_code_on(&event, cpu) != NULL;
}

static void expect_refusal(const Bench *bench, const char *text, const char *words)
{
    Event event;
    Error error = {0};
    ck_assert_msg(event_parse(&bench->pmus, text, &event, &error) == -EINVAL, "%s was taken", text);
    ck_assert_msg(strstr(error.text, words), "%s: %s", text, error.text);
}

START_TEST(generic_events_have_perfs_names)
{
    BENCH(FAKE_AMD);
    expect_code(&bench, "cpu-clock", 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    expect_code(&bench, " Faults\r\n", 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    expect_code(&bench, "branch-misses", 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
    expect_code(&bench, "LLC-store-misses", 0, PERF_TYPE_HW_CACHE, 0x10102);
    expect_code(&bench, "dTLB-prefetches", 0, PERF_TYPE_HW_CACHE, 0x203);
    expect_code(&bench, "r1a8", 0, PERF_TYPE_RAW, 0x1a8);
    expect_code(&bench, "r0x1A8:u", 0, PERF_TYPE_RAW, 0x1a8);
    ck_assert(parse(&bench, "cycles").hardware && parse(&bench, "r1a8").hardware);
    ck_assert(!parse(&bench, "cs").hardware && !parse(&bench, "msr/tsc/").hardware);
}

START_TEST(modifiers_mean_what_they_do_in_perf)
{
    BENCH(FAKE_AMD);
    struct perf_event_attr attr = attr_of(&bench, "cycles");
    ck_assert(!attr.exclude_user && !attr.exclude_kernel && !attr.exclude_hv);
    attr = attr_of(&bench, "cycles:u");
    ck_assert(!attr.exclude_user && attr.exclude_kernel && attr.exclude_hv);
    attr = attr_of(&bench, "cpu/event=1/k");
    ck_assert(attr.exclude_user && !attr.exclude_kernel);
    attr = attr_of(&bench, "cpu-clock:uk");
    ck_assert(!attr.exclude_user && !attr.exclude_kernel && attr.exclude_hv);
    attr = attr_of(&bench, "cycles:u:pp");
    ck_assert(attr.precise_ip == 2 && attr.exclude_kernel);
    attr = attr_of(&bench, "cycles:IDG");
    ck_assert(attr.exclude_idle && attr.pinned && attr.exclude_host && !attr.exclude_guest);
    ck_assert(parse(&bench, "cycles:P").most_precise);
    ck_assert(!parse(&bench, "cycles:pp").modes_given && parse(&bench, "cs:uk").modes_given);
    expect_refusal(&bench, "cycles:pppp", ":ppp");
    expect_refusal(&bench, "cpu/event=1/x", "modifiers");
}

#ifdef __x86_64__
START_TEST(libpfm_names_take_unit_masks_and_both_kinds_of_modifier)
{
    BENCH(FAKE_AMD);
    expect_code(&bench, "skl::MEM_LOAD_RETIRED:L3_MISS", 0, PERF_TYPE_RAW, 0x20d1);
    expect_code(&bench, "skl::mem_load_retired.l3_miss:c=2:i", 0, PERF_TYPE_RAW, 0x28020d1);
    struct perf_event_attr attr = attr_of(&bench, "skl::MEM_LOAD_RETIRED:L3_MISS:upp");
    ck_assert(attr.config == 0x20d1 && attr.precise_ip == 2 && attr.exclude_kernel);
    ck_assert(parse(&bench, "skl::MEM_LOAD_RETIRED:L3_MISS:u").modes_given);
    ck_assert(!parse(&bench, "skl::MEM_LOAD_RETIRED:L3_MISS").modes_given);
    expect_refusal(&bench, "skl::MEM_LOAD_RETIRED", "needs a unit mask");
    expect_refusal(&bench, "skl::MEM_LOAD_RETIRED:L9_MISS", "no such unit mask");
}

START_TEST(a_models_own_code_stays_on_its_kind_of_core)
{
    BENCH(FAKE_HYBRID);
    expect_code(&bench, "skl::MEM_LOAD_RETIRED:L3_MISS", 0, 4, 0x20d1);
    ck_assert(!counts_on(&bench, "skl::MEM_LOAD_RETIRED:L3_MISS", 4));
}
#else
START_TEST(libpfm_names_take_unit_masks_and_both_kinds_of_modifier)
{
    BENCH(FAKE_AMD);
    struct perf_event_attr attr = attr_of(&bench, "arm_ac57::INST_RETIRED:upp");
    ck_assert((attr.config & 0xffff) == 8 && attr.precise_ip == 2 && attr.exclude_kernel);
    expect_refusal(&bench, "arm_ac57::INST_RETIRED:L9_MISS", "no such unit mask");
}

START_TEST(a_models_own_code_stays_on_its_kind_of_core)
{
    BENCH(FAKE_BIG_LITTLE);
    ck_assert(counts_on(&bench, "arm_ac57::INST_RETIRED", 0));
    ck_assert(counts_on(&bench, "arm_ac57::INST_RETIRED", 4));
    ck_assert(counts_on(&bench, "arm_ac57::L1D_READ_ACCESS", 0) !=
              counts_on(&bench, "arm_ac57::L1D_READ_ACCESS", 4));
}
#endif

START_TEST(terms_fill_the_bits_that_sysfs_names)
{
    BENCH(FAKE_AMD);
    expect_code(&bench, "cpu/event=0x1c0, umask=2,inv/", 0, 4, 0x1008002c0);
    expect_code(&bench, "cpu/config=77/", 0, 4, 77);
    expect_code(&bench, "cpu/by-mask,umask=3/", 0, 4, 0x311);
    expect_code(&bench, "tsc", 0, 20, 0);
    ck_assert_uint_eq(attr_of(&bench, "mem-loads:pp").config1, 3);
    ck_assert_uint_eq(attr_of(&bench, "cpu/mem-loads,ldlat=48/").config1, 48);
    ck_assert_uint_eq(attr_of(&bench, "cpu/event=1,period=5000/").sample_period, 5000);
    Event named = parse(&bench, "cpu/event=1,name=mine/");
    ck_assert_str_eq(named.name, "mine");

    expect_refusal(&bench, "cpu/umask=256/", "8 bits");
    expect_refusal(&bench, "cpu/event=-1/", "needs a number");
    expect_refusal(&bench, "cpu/evnt=1/", "it has event, inv, ldlat, umask");
    expect_refusal(&bench, "cpu/by-mask/", "value for the term umask");
    expect_refusal(&bench, "cpu/event=1", "closing slash");
    expect_refusal(&bench, "gpu/event=1/", "it has cpu, msr, power, software");
    expect_refusal(&bench, "../msr/tsc/", "no PMU");
    expect_refusal(&bench, "power/energy-pkg.scale/", "no term or event");
}

START_TEST(a_sockets_event_counts_once_and_has_a_unit)
{
    BENCH(FAKE_AMD);
    Event event = parse(&bench, "power/energy-pkg/");
    ck_assert(event_code_on(&event, 4) && !event_code_on(&event, 5));
    ck_assert_str_eq(event.unit, "Joules");
    ck_assert_double_eq(event.scale, 2.5e-10);
}

START_TEST(each_kind_of_core_gets_its_own_pmu)
{
    BENCH(FAKE_HYBRID);
    expect_code(&bench, "instructions", 3, PERF_TYPE_HARDWARE, UINT64_C(4) << 32 | 1);
    expect_code(&bench, "instructions", 4, PERF_TYPE_HARDWARE, UINT64_C(10) << 32 | 1);
    expect_code(&bench, "rc0", 7, 10, 0xc0);
    expect_code(&bench, "cpu/event=0xc0/", 7, 10, 0xc0);
    expect_code(&bench, "mem-stores", 0, 4, 0xcd);
    expect_code(&bench, "mem-stores", 4, 10, 0xd0);
    expect_code(&bench, "cpu-clock", 4, PERF_TYPE_SOFTWARE, 0);
    ck_assert(counts_on(&bench, "slots", 0) && !counts_on(&bench, "slots", 4));
    ck_assert(!counts_on(&bench, "cpu_atom/mem-stores/", 0));
    Event event = parse(&bench, "cycles:u");
    ck_assert(event.codes[0].attr.exclude_kernel && event.codes[1].attr.exclude_kernel);
}

START_TEST(a_core_that_comes_online_later_finds_its_pmu)
{
    BENCH(FAKE_BIG_LITTLE);
    Event event = parse(&bench, "r11");
    ck_assert_ptr_null(event_code_on(&event, 6));
    fake_sysfs_write(&bench.sysfs, "bus/event_source/devices/armv8_cortex_a72/cpus", "4-6");
    pmus_refresh(&bench.pmus);
    ck_assert_uint_eq(event_code_on(&event, 6)->attr.type, 9);
    ck_assert_uint_eq(event_code_on(&event, 0)->attr.type, 8);
}

static void expect_tracepoints_at(const char *mount_point)
{
    BENCH(FAKE_NO_PMU);
    expect_refusal(&bench, "nosuch:event", "mount -t tracefs");
    fake_sysfs_add_tracepoints(&bench.sysfs, mount_point);
    expect_code(&bench, "sched:sched_switch", 0, PERF_TYPE_TRACEPOINT, 60301);
    expect_refusal(&bench, "sched:sched_swich", "did you mean sched:sched_switch?");
    expect_refusal(&bench, "..:events", "no event of that name");
}

START_TEST(tracepoints_come_from_either_mount)
{
    expect_tracepoints_at("kernel/tracing");
    expect_tracepoints_at("kernel/debug/tracing");
}

START_TEST(a_misspelt_name_gets_the_nearest_and_never_another_event)
{
    BENCH(FAKE_NO_PMU);
    expect_refusal(&bench, "cpu-clok", "did you mean cpu-clock?");
    expect_refusal(&bench, "page_faults:u", "did you mean page-faults?");
    expect_refusal(&bench, "context", "did you mean context-switches");
    expect_refusal(&bench, "zzzzzzzz", "perfsnap events");
    expect_refusal(&bench, "cpu/event=0xc0/", "no hardware counters");
    expect_refusal(&bench, "r12345678901234567", "no event of that name");
    expect_refusal(&bench, "cs,faults", "not a list");
    expect_refusal(&bench, "{cycles}", "braces");
    expect_refusal(&bench, " ", "empty");
    char endless[EVENT_NAME_MAX + 2] = "";
    expect_refusal(&bench, memset(endless, 'x', EVENT_NAME_MAX + 1), "longer than");
}

START_TEST(lists_part_at_commas_outside_slashes)
{
    BENCH(FAKE_AMD);
    AUTO_VEC EventList list = {0};
    Error error = {0};
    OK(event_parse_list(&bench.pmus, " cs, cpu/event=1, umask=2/u r11,", &list, &error));
    ck_assert_uint_eq(list.count, 3);
    ck_assert_str_eq(list.items[1].name, "cpu/event=1, umask=2/u");
    while (list.count < EVENT_LIST_MAX)
        OK(event_parse_list(&bench.pmus, "cs", &list, &error));
    ck_assert_int_eq(event_parse_list(&bench.pmus, "cs", &list, &error), -E2BIG);
}

UNIT_TESTS(generic_events_have_perfs_names, modifiers_mean_what_they_do_in_perf,
           libpfm_names_take_unit_masks_and_both_kinds_of_modifier,
           a_models_own_code_stays_on_its_kind_of_core, terms_fill_the_bits_that_sysfs_names,
           a_sockets_event_counts_once_and_has_a_unit, each_kind_of_core_gets_its_own_pmu,
           a_core_that_comes_online_later_finds_its_pmu, tracepoints_come_from_either_mount,
           a_misspelt_name_gets_the_nearest_and_never_another_event,
           lists_part_at_commas_outside_slashes)
