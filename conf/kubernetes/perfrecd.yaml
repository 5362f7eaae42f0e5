# perfrecd on every Linux node of a cluster. docs/kubernetes.md explains each right and limit.
apiVersion: v1
kind: Namespace
metadata:
  name: perfrecd
  labels:
    # No stricter level admits hostPID or hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: perfrecd
  namespace: perfrecd
data:
  perfrecd.conf: |
    [daemon]
    # A kubelet evicts pods when 10% or 15% of its disk is free, so stop growing before that.
    free-floor = 20%

    [session-system]
    run = -a -e cpu-clock --call-graph auto --keep-size 1G

    # The probes need this section. It has no password, so the NetworkPolicy guards it.
    # If pods have IPv6 addresses, listen at [::]:9477.
    [metrics]
    listen = 0.0.0.0:9477
---
# The metrics name every workload of the node. The kubelet's probes pass any policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perfrecd
  namespace: perfrecd
spec:
  podSelector: {}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              # The namespace of your Prometheus.
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9477
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfrecd
  namespace: perfrecd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: perfrecd
  updateStrategy:
    rollingUpdate:
      # Only one daemon at a time can hold a node's state, so there is no surge.
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: perfrecd
      annotations:
        kubectl.kubernetes.io/default-container: query
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A worker has 60 s to seal its last file.
      terminationGracePeriodSeconds: 70
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        # The image's user and group perfrecd. The group may use the socket and read the recordings.
        runAsUser: 65530
        runAsGroup: 65530
        seccompProfile:
          type: RuntimeDefault
        # Where SELinux is on, a container's usual type reads no other process and no file of the node.
        seLinuxOptions:
          type: spc_t
      containers:
        - name: recorder
          image: localhost/perfrecd:0.2.0
          env:
            - name: PERFRECD_HOSTNAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: PERFRECD_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The runtime's profile hides every process that does not have the same profile.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              add:
                - PERFMON
                - BPF
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SYSLOG
                - IPC_LOCK
                - SYS_NICE
                # Add this where kernel.perf_event_paranoid is over 2, as on Debian and Ubuntu.
                # - SYS_ADMIN
          resources:
            requests:
              # On a busy node this is all that it gets. With over 50 CPUs, allow 2m for each.
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          ports:
            - name: metrics
              containerPort: 9477
          livenessProbe:
            httpGet:
              path: /livez
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /etc/perfrecd, readOnly: true}
            - {name: socket, mountPath: /run/perfrecd}
            - {name: state, mountPath: /var/lib/perfrecd}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: tracefs, mountPath: /sys/kernel/tracing, readOnly: true}
            - {name: pod-names, mountPath: /var/log/pods, readOnly: true}
            - {name: container-names, mountPath: /var/log/containers, readOnly: true}
            - {name: containerd, mountPath: /run/containerd/io.containerd.runtime.v2.task, readOnly: true}
            - {name: cri-o, mountPath: /run/containers/storage/overlay-containers, readOnly: true}

        # `kubectl exec` lands here. A query that passes this limit cannot take the recorder with it.
        - name: query
          image: localhost/perfrecd:0.2.0
          command: [sleep, inf]
          env:
            - name: PERFRECD_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 1m
              memory: 8Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - {name: socket, mountPath: /run/perfrecd, readOnly: true}
            - {name: state, mountPath: /var/lib/perfrecd, readOnly: true}
            - {name: scratch, mountPath: /var/tmp}
      volumes:
        - name: config
          projected:
            defaultMode: 0400
            sources:
              - configMap: {name: perfrecd}
              - secret: {name: perfrecd-keys, optional: true}
        - name: socket
          emptyDir: {medium: Memory}
        - name: scratch
          emptyDir: {}
        - name: state
          hostPath: {path: /var/lib/perfrecd, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: tracefs
          hostPath: {path: /sys/kernel/tracing, type: Directory}
        - name: pod-names
          hostPath: {path: /var/log/pods, type: Directory}
        - name: container-names
          hostPath: {path: /var/log/containers, type: Directory}
        # A node has one of these two. For k3s and RKE2, put /run/k3s in place of the first one's /run.
        - name: containerd
          hostPath: {path: /run/containerd/io.containerd.runtime.v2.task, type: DirectoryOrCreate}
        - name: cri-o
          hostPath: {path: /run/containers/storage/overlay-containers, type: DirectoryOrCreate}
