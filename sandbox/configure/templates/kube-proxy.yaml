apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: iptables
clusterCIDR: {{.Pods}}
clientConnection:
  kubeconfig: {{.Config "kube-proxy.kubeconfig"}}
iptables:
  minSyncPeriod: 200ms
{{template "unprivileged-kube-proxy.yaml" .}}
