/*
 * What a cgroup's path tells of the container and the Kubernetes pod that it lies in. Docker,
 * containerd, CRI-O, Podman and the kubelet put their IDs into the names of the cgroups they make.
 */
#pragma once

enum {
    CONTAINER_ID_LENGTH = 64,
    POD_UID_LENGTH = 36,
};

/* Each text is empty if the path does not tell it. */
typedef struct Container {
    char id[CONTAINER_ID_LENGTH + 1]; /* hex digits in lower case */
    /* With dashes. That of a static pod is 32 hex digits without any, as the kubelet has it. */
    char pod_uid[POD_UID_LENGTH + 1];
    /* "docker", "containerd", "cri-o" or "podman". The cgroupfs driver often leaves it out. */
    const char *runtime;
    /* The rest of the path after the container's cgroup, or else the pod's: "" or "/init.scope". */
    const char *below;
} Container;

/*
 * Where containers are nested, as with kind, the innermost container and the innermost pod count.
 * A container around that pod does not. The cgroup of conmon, which watches a container from
 * outside, is not that container's. `below` points into `cgroup`.
 */
Container container_of_cgroup(const char *cgroup);
