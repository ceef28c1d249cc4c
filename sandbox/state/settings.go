package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

// Settings are chosen when a sandbox is created, and last until it is removed.
type Settings struct {
	Driver string `json:"driver"`
	Domain string `json:"domain"`
}

// Settings returns what was saved. The error is fs.ErrNotExist if nothing was.
func (d Dir) Settings() (Settings, error) {
	var s Settings
	content, err := os.ReadFile(d.Join("settings.json"))
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(content, &s); err != nil {
		return s, fmt.Errorf("reading the settings in %s: %w", d, err)
	}
	return s, nil
}

// SaveSettings records the settings.
func (d Dir) SaveSettings(s Settings) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return Write(d.Join("settings.json"), bytes.NewReader(content), 0o644)
}
