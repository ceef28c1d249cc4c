package facade

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	coreinformers "k8s.io/client-go/informers/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func service(name, ip string, labels map[string]string) corev1.Service {
	s := corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{ClusterIP: ip}}
	s.Labels = labels
	return s
}

func TestAnInformerFollowsTheViewThroughItsSelectors(t *testing.T) {
	for _, streaming := range []bool{false, true} {
		t.Run(fmt.Sprint("streaming=", streaming), func(t *testing.T) {
			featuretesting.SetFeatureDuringTest(t, features.WatchListClient, streaming)
			f := newFixture(t, 0)
			informer := coreinformers.NewFilteredServiceInformer(f, "", 0, nil, func(o *metav1.ListOptions) {
				o.FieldSelector, o.LabelSelector = "spec.clusterIP!=None", "!other"
			})
			go informer.RunWithContext(t.Context())
			keys, other := informer.GetStore().ListKeys, map[string]string{"other": ""}

			f.push(link.Update{Whole: true, Pod: thePod(), Services: []corev1.Service{
				service("a", "10.0.0.1", nil), service("b", "10.0.0.2", nil), service("c", "10.0.0.3", other),
				service("headless", "None", nil), service("node", hiddenIP, nil),
			}})
			f.Eventually(informer.HasSynced).Should(BeTrue())
			f.Expect(keys()).To(ConsistOf("ns/a", "ns/b"))

			f.push(link.Update{Services: []corev1.Service{service("b", "10.0.0.2", other), service("c", "10.0.0.3", nil)}})
			f.Eventually(keys).Should(ConsistOf("ns/a", "ns/c"))
			f.push(link.Update{Gone: []link.Ref{{Resource: "secrets", Namespace: "ns", Name: "c"}, {Resource: "services", Namespace: "ns", Name: "a"}}})
			f.Eventually(keys).Should(ConsistOf("ns/c"))
			f.push(link.Update{Whole: true, Services: []corev1.Service{service("d", "10.0.0.4", nil)}})
			f.Eventually(keys).Should(ConsistOf("ns/d"))
		})
	}
}

func TestAWatchGoesOnFromItsListOrIsToldThatItCannot(t *testing.T) {
	f, ctx := started(t), t.Context()
	secrets := f.CoreV1().Secrets("ns")
	set := func(value string) {
		f.push(link.Update{Whole: true, Secrets: []corev1.Secret{
			{ObjectMeta: named("a"), Data: map[string][]byte{"k": []byte(value)}}, {ObjectMeta: named("b")},
		}})
	}
	set("old")
	options := metav1.ListOptions{FieldSelector: "metadata.name=a"}
	list, err := secrets.List(ctx, options)
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(list.Items).To(ConsistOf(HaveField("Name", "a")))
	f.Expect(f.CoreV1().Secrets("other").List(ctx, options)).To(HaveField("Items", BeEmpty()))
	f.Expect(errOf(secrets.Get(ctx, "c", metav1.GetOptions{}))).To(Satisfy(apierrors.IsNotFound))

	options.ResourceVersion = list.ResourceVersion
	first := func() watch.Event {
		w, err := secrets.Watch(ctx, options)
		f.Expect(err).NotTo(HaveOccurred())
		defer w.Stop()
		return <-w.ResultChan()
	}
	set("old")
	set("new")
	event := first()
	f.Expect(event.Type).To(Equal(watch.Modified))
	f.Expect(event.Object).To(HaveField("Data", HaveKeyWithValue("k", []byte("new"))))

	for n := range maxHistory {
		set(strconv.Itoa(n))
	}
	f.Expect(apierrors.FromObject(first().Object)).To(Satisfy(apierrors.IsResourceExpired))
}

func TestAViewWithoutThePodIsRefused(t *testing.T) {
	f := newFixture(t, 0)
	f.Expect(f.offer(link.Update{Whole: true})).To(Equal(http.StatusBadRequest))
	f.Expect(f.offer(link.Update{Pod: thePod()})).To(Equal(http.StatusBadRequest))
	f.push(link.Update{Whole: true, Pod: thePod()})
	other := thePod()
	other.UID = "other"
	f.Expect(f.offer(link.Update{Pod: other})).To(Equal(http.StatusBadRequest))
}

func TestWhatACellHasNoneOfIsEmptyAndTheRestIsDenied(t *testing.T) {
	f, ctx, all := started(t), t.Context(), metav1.ListOptions{}
	f.Expect(f.StorageV1().CSIDrivers().List(ctx, all)).To(HaveField("Items", BeEmpty()))
	f.Expect(f.NodeV1().RuntimeClasses().List(ctx, all)).To(HaveField("Items", BeEmpty()))
	f.Expect(f.NetworkingV1().ServiceCIDRs().List(ctx, all)).To(HaveField("Items", BeEmpty()))
	f.Expect(f.ResourceV1().ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{}, all)).To(Succeed())
	f.Expect(f.facade.Denied()).To(BeZero())

	forbidden := Satisfy(apierrors.IsForbidden)
	f.Expect(errOf(f.CoreV1().Namespaces().List(ctx, all))).To(forbidden)
	f.Expect(errOf(f.CoreV1().Secrets("ns").Create(ctx, &corev1.Secret{}, metav1.CreateOptions{}))).To(forbidden)
	f.Expect(errOf(f.CoreV1().Pods("ns").Get(ctx, "other", metav1.GetOptions{}))).To(forbidden)
	f.Expect(errOf(f.CoreV1().Pods("ns").Update(ctx, thePod(), metav1.UpdateOptions{}))).To(forbidden)
	f.Expect(f.facade.Denied()).To(BeEquivalentTo(4))
}
