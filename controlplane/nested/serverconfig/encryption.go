// Package serverconfig writes the API server's configuration files from a control plane's typed settings.
package serverconfig

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

const (
	keyFile = "encryption.key"
	idFile  = "id"
	keySize = 32
)

// StorageKeys is the content of the Secret CLUSTER-storage-key. encryption.key encrypts. Keys whose names begin with it
// came with backups, and only decrypt.
type StorageKeys map[string][]byte

// NewStorageKeys draws a key and an id.
func NewStorageKeys() StorageKeys {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // It never fails.
	return StorageKeys{keyFile: key, idFile: []byte(strings.ToLower(rand.Text()))}
}

// ID names the tenant in an external etcd.
func (k StorageKeys) ID() string { return string(k[idFile]) }

// Check reports what is wrong with the keys.
func (k StorageKeys) Check() error {
	if len(k[keyFile]) != keySize {
		return fmt.Errorf("%s must have %d bytes", keyFile, keySize)
	}
	if len(k.ID()) < 16 || strings.Trim(k.ID(), "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return fmt.Errorf("%s must have at least 16 small letters and digits", idFile)
	}
	return nil
}

// With returns keys that can also read what others wrote.
func (k StorageKeys) With(others StorageKeys) StorageKeys {
	all := maps.Clone(k)
	for file, key := range others {
		if strings.HasPrefix(file, keyFile) && len(key) == keySize && !slices.Equal(key, k[keyFile]) {
			all[keyFile+"."+keyName(key)] = key
		}
	}
	return all
}

// keyName is stored with each value. It follows from the key, so it is the same in every tenant that has the key.
func keyName(key []byte) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:6])
}

// Encrypted returns the resources that the settings want encrypted, in order.
func Encrypted(settings v1alpha1.Encryption) []string {
	if settings.Disabled {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(append([]string{"secrets"}, settings.Resources...))))
}

// Encryption returns the file that has those resources encrypted. Every resource can be read in either form, so API
// servers with different lists may run side by side.
func Encryption(keys StorageKeys, resources []string) ([]byte, error) {
	box := apiserverv1.ProviderConfiguration{Secretbox: &apiserverv1.SecretboxConfiguration{}}
	for _, file := range slices.Sorted(maps.Keys(keys)) {
		if strings.HasPrefix(file, keyFile) {
			box.Secretbox.Keys = append(box.Secretbox.Keys, apiserverv1.Key{Name: keyName(keys[file]), Secret: base64.StdEncoding.EncodeToString(keys[file])})
		}
	}
	plain := apiserverv1.ProviderConfiguration{Identity: &apiserverv1.IdentityConfiguration{}}
	config := apiserverv1.EncryptionConfiguration{TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "EncryptionConfiguration"}}
	if len(resources) > 0 {
		config.Resources = append(config.Resources, apiserverv1.ResourceConfiguration{Resources: resources, Providers: []apiserverv1.ProviderConfiguration{box, plain}})
	}
	config.Resources = append(config.Resources, apiserverv1.ResourceConfiguration{Resources: []string{"*.*"}, Providers: []apiserverv1.ProviderConfiguration{plain, box}})
	return yaml.Marshal(config)
}
