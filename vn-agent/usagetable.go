package vnagent

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

func podTable(pods []metricsv1.PodMetrics) *metav1.Table {
	table := usageTable()
	for _, pod := range pods {
		var cpu, memory resource.Quantity
		for _, c := range pod.Containers {
			cpu.Add(c.Usage[corev1.ResourceCPU])
			memory.Add(c.Usage[corev1.ResourceMemory])
		}
		table.Rows = append(table.Rows, usageRow(pod.ObjectMeta, &cpu, &memory, pod.Window))
	}
	return table
}

func nodeTable(nodes []metricsv1.NodeMetrics) *metav1.Table {
	table := usageTable()
	for _, node := range nodes {
		table.Rows = append(table.Rows, usageRow(node.ObjectMeta, node.Usage.Cpu(), node.Usage.Memory(), node.Window))
	}
	return table
}

func usageTable() *metav1.Table {
	return &metav1.Table{
		TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "Table"},
		ColumnDefinitions: []metav1.TableColumnDefinition{
			{Name: "Name", Type: "string", Format: "name"},
			{Name: "CPU", Type: "string", Format: "quantity"},
			{Name: "Memory", Type: "string", Format: "quantity"},
			{Name: "Window", Type: "string", Format: "duration"},
		},
		Rows: []metav1.TableRow{},
	}
}

// usageRow has the metadata too, from which kubectl prints namespaces and labels.
func usageRow(meta metav1.ObjectMeta, cpu, memory *resource.Quantity, window metav1.Duration) metav1.TableRow {
	row := metav1.TableRow{Object: runtime.RawExtension{Object: &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "PartialObjectMetadata"}, ObjectMeta: meta,
	}}}
	row.Cells = append(row.Cells, meta.Name, cpu.String(), memory.String(), window.Duration.String())
	return row
}
