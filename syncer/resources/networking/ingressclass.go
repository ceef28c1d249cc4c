package networking

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

var ingressClasses = engine.Resource[*networkingv1.IngressClass]{
	GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("ingressclasses"), Kind: "IngressClass", Scope: engine.Shared,
}

// IngressClasses syncs the allowed classes to the tenant, and says which is the default.
var IngressClasses = syncIngressClasses(func(s *engine.Session, view, source *networkingv1.IngressClass) {
	fillIngressClass(s, view, source)
	if isDefaultIngressClass(source) {
		metav1.SetMetaDataAnnotation(&view.ObjectMeta, networkingv1.AnnotationIsDefaultIngressClass, "true")
	}
})

// NonDefaultIngressClasses is like IngressClasses, for a cluster whose default class must not become the tenant's.
var NonDefaultIngressClasses = syncIngressClasses(fillIngressClass)

func syncIngressClasses(fill func(s *engine.Session, view, source *networkingv1.IngressClass)) engine.Controller {
	return engine.ToTenant[*networkingv1.IngressClass]{
		Resource: ingressClasses,
		Select: func(s *engine.Session, source *networkingv1.IngressClass) bool {
			return s.Policy.Classes.Ingress.Match(source.Name)
		},
		Fill: fill,
	}.Controller()
}

// fillIngressClass leaves out the parameters, which name objects of the super cluster.
func fillIngressClass(_ *engine.Session, view, source *networkingv1.IngressClass) {
	view.Spec = networkingv1.IngressClassSpec{Controller: source.Spec.Controller}
}

func isDefaultIngressClass(class *networkingv1.IngressClass) bool {
	return class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

// defaultIngressClass returns the name of the tenant's default class, if any. Of several it is the newest, as in admission.
func defaultIngressClass(s *engine.Session) string {
	newest := &networkingv1.IngressClass{}
	for _, class := range ingressClasses.In(s.Tenant).List("") {
		order := class.CreationTimestamp.Compare(newest.CreationTimestamp.Time)
		if isDefaultIngressClass(class) && (order > 0 || order == 0 && class.Name < newest.Name) {
			newest = class
		}
	}
	return newest.Name
}
