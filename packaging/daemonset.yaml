# The daemon on every node. See "Kubernetes" in docs/install.md for the image and the Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: stackfold
  labels:
    # For hostPID, hostPath and the capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stackfold
  namespace: stackfold
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stackfold
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stackfold
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/stackfold:latest
          imagePullPolicy: IfNotPresent
          args:
            - daemon
            - --host-root=/host
            - --listen=:7070
            - --token-file=/etc/stackfold/token
            # To push, add these, and a key `push-token` to the Secret:
            # - --push=https://pyroscope.example.com
            # - --push-token-file=/etc/stackfold/push-token
            # - --label=cluster=prod
            # - --label=host=$(NODE_NAME)  # or it would be the pod's name
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - name: http
              containerPort: 7070
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {cpu: 500m, memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # The last lifts the limit on locked memory, which a pod's spec cannot set.
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SYS_RESOURCE]
            # The runtime's profile would hide the processes outside containers. Needs Kubernetes 1.30.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            # With propagation, the pod does not keep other pods' volumes mounted.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: history, mountPath: /var/lib/stackfold}
            - {name: secrets, mountPath: /etc/stackfold, readOnly: true}
      volumes:
        - name: host
          hostPath: {path: /}
        - name: history
          hostPath: {path: /var/lib/stackfold, type: DirectoryOrCreate}
        - name: secrets
          secret: {secretName: stackfold, defaultMode: 0400}
