apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: iptables
clusterCIDR: {{.Pods}}
clientConnection:
  kubeconfig: {{.Dir.Config "kube-proxy.kubeconfig"}}
iptables:
  minSyncPeriod: 200ms
# Zero leaves a setting alone. These are the host's.
conntrack:
  maxPerCore: 0
  tcpEstablishedTimeout: 0s
  tcpCloseWaitTimeout: 0s
oomScoreAdj: 0
featureGates:
  KubeletInUserNamespace: true
