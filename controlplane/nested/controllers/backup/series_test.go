package backup

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestWhichBackupsTheNewestContinues(t *testing.T) {
	// Each word is a cluster and a revision, oldest first, and - is a backup that recorded neither. A cluster was created
	// just before its first backup, or if it is "a" before all.
	for history, want := range map[string]string{
		"a1 a2 a2":       "0 1 2",
		"a1 a2 b1 b9":    "2 3",
		"a5 a6 a2 a3 a9": "2 3 4",
		"a1 b1 b2 a99":   "0 3",
		"- - a1":         "0 1 2",
		"- - b1 b2":      "2 3",
		"- - -":          "",
	} {
		var backups []v1alpha1.NestedBackup
		created := map[string]int64{"a": 1}
		for i, word := range strings.Fields(history) {
			at := metav1.NewTime(time.Unix(int64(100*(i+1)), 0))
			backup := v1alpha1.NestedBackup{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint("uid-", i)), CreationTimestamp: at, Labels: map[string]string{keys.Scheduled: "true"},
			}}
			backup.Status.Phase, backup.Status.CompletedAt = v1alpha1.BackupCompleted, at
			data := v1alpha1.BackupData{Identity: word[:1]}
			if _, err := fmt.Sscan(word[1:], &data.Revision); err == nil {
				if created[data.Identity] == 0 {
					created[data.Identity] = at.Unix() - 1
				}
				data.CreatedAt = created[data.Identity]
				backup.Status.Data, backup.Status.Series = &data, seriesOf(&backup, data, backups)
			}
			backups = slices.Insert(backups, 0, backup)
		}
		var got []string
		current, _ := BySeries(backups)
		for _, backup := range slices.Backward(current) {
			got = append(got, backup.Name)
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(want), history)
	}
}
