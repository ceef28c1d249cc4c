package metricsapi

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// service is resolved by the tenant's API server, which is a pod of the super cluster.
func service(agent node.Agent) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: translate.ManagedMeta(metav1.NamespaceSystem, names.TenantMetrics),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: agent.Host, SessionAffinity: corev1.ServiceAffinityNone},
	}
}

// role lets whoever may view pods see their usage, as metrics-server's own does.
func role() *rbacv1.ClusterRole {
	meta := translate.ManagedMeta("", roleName)
	meta.Labels["rbac.authorization.k8s.io/aggregate-to-view"] = "true"
	return &rbacv1.ClusterRole{
		ObjectMeta: meta,
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{"pods", "nodes"}, Verbs: []string{"get", "list"}}},
	}
}

func apiService(agent node.Agent, ca []byte) *registrationv1.APIService {
	return &registrationv1.APIService{
		ObjectMeta: translate.ManagedMeta("", apiName),
		Spec: registrationv1.APIServiceSpec{
			Group: group, Version: version, GroupPriorityMinimum: 100, VersionPriority: 100, CABundle: ca,
			Service: &registrationv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: names.TenantMetrics, Port: &agent.Port},
		},
	}
}
