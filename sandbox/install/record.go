package install

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const recordFile = "installed.json"

// record is what the last complete Install put in, by which the next one sees what has changed.
type record struct {
	Manifests string  `json:"manifests"`
	Images    Digests `json:"images"`
}

func (i Installer) readRecord() (record, error) {
	var r record
	content, err := os.ReadFile(i.Dir.Join(recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	err = json.Unmarshal(content, &r)
	return r, err
}

func (i Installer) writeRecord(r record) error {
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return state.Write(i.Dir.Join(recordFile), bytes.NewReader(content), 0o644)
}

func digestFiles(files fs.FS) (string, error) {
	digest := sha256.New()
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		digest.Write(fmt.Appendf(nil, "%s %d\n%s", path, len(content), content))
		return err
	})
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}
