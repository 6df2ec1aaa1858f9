# perfsnapd on each node of a Kubernetes cluster. docs/containers.md explains it, and says what was tried.
apiVersion: v1
kind: Namespace
metadata:
  name: perfsnap
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfsnap
  namespace: perfsnap
spec:
  selector:
    matchLabels: {app: perfsnap}
  template:
    metadata:
      labels: {app: perfsnap}
    spec:
      hostPID: true
      hostNetwork: true # for the node's host name; the daemon opens no port
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90 # for the last snapshot
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: perfsnapd
          image: localhost/perfsnap:1 # one that you build, with the .deb installed
          command: [perfsnapd, --group, root]
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add:
                - PERFMON
                - SYS_ADMIN # only where kernel.perf_event_paranoid is above 2
                - BPF
                - IPC_LOCK
                - SYSLOG
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SETUID
                - SETGID
                - KILL
                - DAC_OVERRIDE
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/perfsnap}
            - {name: run, mountPath: /run/perfsnap}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
      volumes:
        - {name: state, hostPath: {path: /var/lib/perfsnap, type: DirectoryOrCreate}}
        - {name: run, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: machine-id, hostPath: {path: /etc/machine-id, type: File}}
