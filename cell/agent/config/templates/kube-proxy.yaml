apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
hostnameOverride: {{quote .NodeName}}
clientConnection: {kubeconfig: {{.File "kubeconfig" | quote}}}
healthzBindAddress: 127.0.0.1:10256
mode: iptables
clusterCIDR: {{print .Instance.PodIP "/32" | quote}}
nodePortAddresses: [primary]
iptables:
  # This would let the pod's packets reach the VM's loopback.
  localhostNodePorts: false
  minSyncPeriod: 200ms
