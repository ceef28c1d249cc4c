apiVersion: apps/v1
kind: Deployment
metadata:
  name: nested-waker
  labels:
    app.kubernetes.io/name: nested-waker
spec:
  # The manager uses the oldest ready pod. Any other is a standby.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nested-waker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nested-waker
    spec:
      # It faces the network, and gets all that it knows from the manager.
      automountServiceAccountToken: false
      priorityClassName: nested-system-provider
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      # The user comes from the image, or from the cluster where that assigns one.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: nested-waker
      containers:
      - name: waker
        image: nested-manager
        imagePullPolicy: IfNotPresent
        command: [/manager, waker]
        env:
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory}
        # It also listens on one port from 10000 to 32767 for each tenant that it serves.
        ports:
        - {name: manager, containerPort: 9443}
        startupProbe:
          tcpSocket: {port: manager}
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 120
        readinessProbe:
          tcpSocket: {port: manager}
          timeoutSeconds: 5
        # New connections still arrive until the manager has led the Services to the next pod.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      # The manager makes and renews this Secret.
      - name: tls
        secret:
          secretName: nested-waker-tls
