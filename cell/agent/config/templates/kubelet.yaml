apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: {{quote .Instance.ProviderID}}
clusterDomain: {{quote .ClusterDomain}}
clusterDNS: [{{range .ClusterDNS}}{{quote .}}, {{end}}]
resolvConf: {{quote .ResolvConf}}
volumePluginDir: /var/lib/kubelet/volume-plugins

# Only the agent has the certificate, and the node has checked who asks.
address: {{.Kubelet.Addr}}
port: {{.Kubelet.Port}}
healthzPort: 0
tlsCertFile: {{quote .Credential}}
tlsPrivateKeyFile: {{quote .Credential}}
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: {{quote .Credential}}}
authorization: {mode: AlwaysAllow}
enableSystemLogHandler: false

# The VM is the pod's, so nothing is reserved and no threshold grows with its size.
evictionHard: {memory.available: 100Mi, nodefs.available: 500Mi, imagefs.available: 500Mi, nodefs.inodesFree: "1000"}
failSwapOn: false
serializeImagePulls: false
# A changed Secret or ConfigMap shows at the next sync, and there is one pod to sync.
syncFrequency: 10s
nodeStatusMaxImages: 0
makeIPTablesUtilChains: false
{{- if .GPUs}}
# The pod waits for a status that has the GPUs.
nodeStatusUpdateFrequency: 1s
{{- end}}
