package kinds

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

var ingressClassResource = engine.Resource[*networkingv1.IngressClass]{
	GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("ingressclasses"), Kind: "IngressClass", Scope: engine.Shared,
}

// The allowed IngressClasses come up, without their parameters, which name objects of the super cluster.
var ingressClasses = engine.ToTenant[*networkingv1.IngressClass]{
	Resource: ingressClassResource,
	Select: func(s *engine.Session, below *networkingv1.IngressClass) bool {
		return s.Policy.Classes.Ingress.Match(below.Name)
	},
	Fill: func(s *engine.Session, view, below *networkingv1.IngressClass) {
		view.Spec = networkingv1.IngressClassSpec{Controller: below.Spec.Controller}
		if isDefaultIngressClass(below) && !s.InTarget() {
			metav1.SetMetaDataAnnotation(&view.ObjectMeta, networkingv1.AnnotationIsDefaultIngressClass, "true")
		}
	},
}.Controller()

func isDefaultIngressClass(class *networkingv1.IngressClass) bool {
	return class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

// defaultIngressClass returns the name of the tenant's default class, if any. Of several it is the newest, as in admission.
func defaultIngressClass(s *engine.Session) string {
	newest := &networkingv1.IngressClass{}
	for _, class := range ingressClassResource.In(s.Tenant).List("") {
		order := class.CreationTimestamp.Compare(newest.CreationTimestamp.Time)
		if isDefaultIngressClass(class) && (order > 0 || order == 0 && class.Name < newest.Name) {
			newest = class
		}
	}
	return newest.Name
}
