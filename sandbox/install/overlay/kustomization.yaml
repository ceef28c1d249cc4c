# Cluster API core as the sandbox runs it. upstream/ is the module's core/config, and clusterctl fills in the variables.
resources:
- upstream/default
- webhook-secret.yaml

patches:
- target: {kind: Deployment}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/image, value: "${SANDBOX_CORE_IMAGE}"}
    - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: IfNotPresent}
    # One replica needs no election, and on a busy machine would lose it.
    - {op: test, path: /spec/template/spec/containers/0/args/0, value: --leader-elect}
    - {op: remove, path: /spec/template/spec/containers/0/args/0}
    - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
    - {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 1}
    - {op: add, path: /spec/template/spec/containers/0/readinessProbe/timeoutSeconds, value: 5}
    - {op: add, path: /spec/template/spec/containers/0/readinessProbe/failureThreshold, value: 10}

# What cert-manager's injector would do.
replacements:
- source: {kind: Secret, name: capi-webhook-service-cert, fieldPath: "data.[ca.crt]"}
  targets:
  - select: {group: admissionregistration.k8s.io}
    fieldPaths: ["webhooks.*.clientConfig.caBundle"]
    options: {create: true}
  - select: {kind: CustomResourceDefinition}
    fieldPaths: [spec.conversion.webhook.clientConfig.caBundle]
    options: {create: true}
