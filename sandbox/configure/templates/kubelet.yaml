apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.Dir.RuntimeSocket .Node.ID}}
tlsCertFile: {{.Config .Node.Name}}.crt
tlsPrivateKeyFile: {{.Config .Node.Name}}.key
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: {{.Config "ca.crt"}}}
authorization: {mode: Webhook}
clusterDNS: [{{.DNS}}]
clusterDomain: "{{.Domain}}"
resolvConf: {{.Dir.Config "resolv.conf"}}
volumePluginDir: /var/lib/kubelet/volume-plugins
maxPods: 250
syncFrequency: 10s
serializeImagePulls: false
registryPullQPS: 1000
registryBurst: 1000

{{template "unprivileged-kubelet.yaml" .}}
