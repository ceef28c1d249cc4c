# What cert-manager would issue.
apiVersion: v1
kind: Secret
metadata:
  name: capi-webhook-service-cert
  namespace: capi-system
type: kubernetes.io/tls
data:
  ca.crt: ${SANDBOX_WEBHOOK_CA}
  tls.crt: ${SANDBOX_WEBHOOK_CERT}
  tls.key: ${SANDBOX_WEBHOOK_KEY}
