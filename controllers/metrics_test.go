package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/statemetrics"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestAnAdoptedTenantsFirstExpiryIsExported(t *testing.T) {
	const day = 24 * time.Hour
	certificate := func(life time.Duration) []byte {
		pem, _, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: "given", MaxAge: life})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return pem
	}
	kubeconfig := func(user clientcmdapi.AuthInfo) []byte {
		file, err := clientcmd.Write(clientcmdapi.Config{AuthInfos: map[string]*clientcmdapi.AuthInfo{"admin": &user}})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return file
	}
	soon, late := certificate(10*day), certificate(100*day)
	for name, c := range map[string]struct {
		plane                     string
		kubeconfig, kubeletClient []byte
		days                      []float64
	}{
		"the kubeconfig's":        {"OtherControlPlane", kubeconfig(clientcmdapi.AuthInfo{ClientCertificateData: soon}), late, []float64{10}},
		"the kubelet client's":    {"OtherControlPlane", kubeconfig(clientcmdapi.AuthInfo{ClientCertificateData: late}), soon, []float64{10}},
		"beside a token":          {"OtherControlPlane", kubeconfig(clientcmdapi.AuthInfo{Token: "a"}), late, []float64{100}},
		"garbage fails no scrape": {"OtherControlPlane", []byte("{"), soon, nil},
		"ours are renewed":        {controlplanev1.NestedControlPlaneKind, nil, soon, nil},
	} {
		t.Run(name, func(t *testing.T) {
			n := newTenant(t, c.plane, nil)
			for name, data := range map[string]map[string][]byte{"demo-kubeconfig": {"value": c.kubeconfig}, "demo-kubelet-client": {"tls.crt": c.kubeletClient}} {
				secret := &corev1.Secret{ObjectMeta: n.meta, Data: data}
				secret.Name = name
				n.Expect(provider.Admin.Create(n.ctx, secret)).To(Succeed())
			}
			registry := prometheus.NewRegistry()
			registry.MustRegister(statemetrics.Collector{Cache: asManager})
			families, err := registry.Gather()
			n.Expect(err).NotTo(HaveOccurred())
			var days []float64
			for _, family := range families {
				for _, m := range family.Metric {
					// The labels are sorted: of, tenant.
					if family.GetName() == "nested_certificate_expiration_timestamp_seconds" && m.Label[1].GetValue() == n.meta.Namespace+"/demo" {
						n.Expect(m.Label[0].GetValue()).To(Equal("adopted"))
						days = append(days, float64(time.Until(time.Unix(int64(m.Gauge.GetValue()), 0)).Round(day)/day))
					}
				}
			}
			n.Expect(days).To(Equal(c.days))
		})
	}
}
