# It leaves out the health port, which only the kubelet needs. The syncer dials that port to learn whether the super
# cluster enforces NetworkPolicies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nested-vn-agent
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nested-vn-agent
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 10250}, {port: 8443}]
