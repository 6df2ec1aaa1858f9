#include "common/profile/container.h"
#include "common/profile/cgroup-name.h"
#include "support/unit.h"

#define ID "3f2a9c1b7d4e5a60718293a4b5c6d7e8f90123456789abcdef0123456789abcd"
#define NODE "b0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecf"
#define UID "72f7f152-440c-46ac-9084-e0fc1d8a910c"
#define UID_ "72f7f152_440c_46ac_9084_e0fc1d8a910c"
#define STATIC "0a1b2c3d4e5f60718293a4b5c6d7e8f9"
#define USER "/user.slice/user-1000.slice/user@1000.service"
#define BURSTABLE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_ ".slice"
#define KIND "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" UID_ ".slice"

static const struct {
    const char *path, *id, *pod_uid, *runtime, *below;
} forms[] = {
    {"/docker/" ID, ID, "", "docker", ""},
    {"/system.slice/docker-" ID ".scope", ID, "", "docker", ""},
    {USER "/user.slice/docker-" ID ".scope", ID, "", "docker", ""},
    {"/docker/" ID "/system.slice/cron.service", ID, "", "docker", "/system.slice/cron.service"},
    {"/default/" ID, ID, "", "", ""},
    {"/system.slice/nerdctl-" ID ".scope", ID, "", "containerd", ""},
    {"/libpod_parent/libpod-" ID, ID, "", "podman", ""},
    {"/libpod_parent/" NODE "/libpod-" ID, ID, "", "podman", ""},
    {USER "/user.slice/libpod-" ID ".scope/container", ID, "", "podman", "/container"},
    {"/system.slice/web.service/libpod-payload-" ID, ID, "", "podman", ""},

    {"/kubepods/pod" UID "/" ID, ID, UID, "", ""},
    {"/kubepods/besteffort/pod" UID "/crio-" ID, ID, UID, "cri-o", ""},
    {"/kubepods/burstable/pod" STATIC "/" ID, ID, STATIC, "", ""},
    {"/kubepods.slice/kubepods-pod" STATIC ".slice/docker-" ID ".scope", ID, STATIC, "docker", ""},
    {BURSTABLE, "", UID, "", ""},
    {BURSTABLE "/cri-containerd-" ID ".scope", ID, UID, "containerd", ""},
    {BURSTABLE "/crio-" ID ".scope/container", ID, UID, "cri-o", "/container"},
    {"/system.slice/containerd.service/kubepods-besteffort-pod" UID_ ".slice:cri-containerd:" ID,
     ID, UID, "containerd", ""},

    {"/system.slice/docker-" NODE ".scope" KIND "/cri-containerd-" ID ".scope", ID, UID,
     "containerd", ""},
    {"/docker/" NODE "/kubepods/besteffort/pod" UID "/" ID, ID, UID, "", ""},
    {"/docker/" NODE KIND, "", UID, "", ""},
    {"/kubepods/pod" UID "/" NODE "/docker/" ID, ID, UID, "docker", ""},

    {BURSTABLE "/crio-conmon-" ID ".scope", "", UID, "", "/crio-conmon-" ID ".scope"},
    {"/machine.slice/libpod-conmon-" ID ".scope", "", "", "", ""},
    {"/libpod_parent/" NODE "/conmon", "", "", "", ""},
    {"/machine.slice/machine-libpod_pod_" NODE ".slice", "", "", "", ""},
    {"/system.slice/var-lib-docker-containers-" ID "-mounts-shm.mount", "", "", "", ""},
    {"/system.slice/" ID ".service", "", "", "", ""},
    {"/docker/" ID "0", "", "", "", ""},
    {"/docker/3f2a9c1b7d4e", "", "", "", ""},
    {"/kubepods.slice/kubepods-burstable.slice", "", "", "", ""},
    {"/podcast/pod" UID "0/pod/:/-/.scope", "", "", "", ""},
    {"/", "", "", "", ""},
    {"", "", "", "", ""},
};

START_TEST(a_path_tells_its_container_and_pod)
{
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        Container found = container_of_cgroup(forms[i].path);
        ck_assert_msg(
            !strcmp(found.id, forms[i].id) && !strcmp(found.pod_uid, forms[i].pod_uid) &&
                !strcmp(found.runtime, forms[i].runtime) && !strcmp(found.below, forms[i].below),
            "%s: %s,%s,%s,%s", forms[i].path, found.id, found.pod_uid, found.runtime, found.below);
    }
}

START_TEST(short_names_have_the_ids_as_the_engines_print_them)
{
    static const char *const names[][2] = {
        {"/system.slice/docker-" ID ".scope", "docker:3f2a9c1b7d4e"},
        {"/docker/" ID "/init.scope", "docker:3f2a9c1b7d4e/init.scope"},
        {"/" ID, "container:3f2a9c1b7d4e"},
        {"/system.slice/web.service/libpod-payload-" ID, "web.service/podman:3f2a9c1b7d4e"},
        {BURSTABLE, "pod:72f7f152"},
        {"/docker/" NODE KIND "/cri-containerd-" ID ".scope", "pod:72f7f152/3f2a9c1b7d4e"},
        {"/system.slice/web.service", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        CgroupShortName name = cgroup_short_name(names[i][0]);
        ck_assert_str_eq(name.text, names[i][1]);
    }
}

START_TEST(every_short_name_selects_its_cgroup)
{
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        CgroupShortName name = cgroup_short_name(forms[i].path);
        ck_assert_msg(!*name.text || cgroup_name_matches(name.text, forms[i].path), "%s",
                      name.text);
    }
}

START_TEST(a_container_is_selected_with_all_inside_it)
{
    const char *path = "/docker/" NODE KIND "/crio-" ID ".scope/container";
    static const char *const matching[] = {
        "3f2a9c1b7d4e",
        "3f2a9c1b7d4e5",
        (ID),
        ("cri-o://" ID),
        ("cri-o:" ID),
        ("pod:" UID),
        UID,
        "pod:72f7f152",
        "pod:*",
        "b0b1b2b3b4b5",
        "docker:b0b1b2b3b4b5",
        "pod:72f…7d4e/container",
        "/docker/b0..ainer",
    };
    static const char *const others[] = {
        "3f2a9c1b7d4",
        "3f2a9c1b7d4f",
        (ID "0"),
        "pod:72f7f15",
        "podman:b0b1b2b3b4b5",
        ("docker:" ID),
        ("pod:" ID),
        "pod*",
        "pod:72f7f152/3f2a9c1b7d4e/other",
        "cri-o://",
        "pod:72f…7d4f",
        "/../docker",
    };
    for (size_t i = 0; i < ARRAY_LEN(matching); i++)
        ck_assert_msg(cgroup_name_matches(matching[i], path), "%s", matching[i]);
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        ck_assert_msg(!cgroup_name_matches(others[i], path), "%s", others[i]);
    ck_assert(!cgroup_name_matches(ID, "/machine.slice/libpod-conmon-" ID ".scope"));
    ck_assert(cgroup_name_matches("podman:3f2a9c1b7d4e", "/web.service/libpod-payload-" ID));
}

START_TEST(cgroups_that_would_look_the_same_keep_their_paths)
{
    static const char *const paths[] = {"/docker/" ID, "/a/docker-" ID ".scope", "/docker/" NODE,
                                        "/docker/" NODE, "/init.scope"};
    CLEANUP(cgroup_names_deinit) CgroupNames names = {0};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        OK(cgroup_names_add(&names, paths[i]));
    ck_assert_str_eq(cgroup_names_get(&names, paths[0]), paths[0]);
    ck_assert_str_eq(cgroup_names_get(&names, paths[1]), paths[1]);
    ck_assert_str_eq(cgroup_names_get(&names, paths[2]), "docker:b0b1b2b3b4b5");
    ck_assert_str_eq(cgroup_names_get(&names, paths[4]), paths[4]);
}

UNIT_TESTS(a_path_tells_its_container_and_pod, short_names_have_the_ids_as_the_engines_print_them,
           every_short_name_selects_its_cgroup, a_container_is_selected_with_all_inside_it,
           cgroups_that_would_look_the_same_keep_their_paths)
