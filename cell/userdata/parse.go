package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/mail"
)

// Parse returns the Agent that Render was given.
func Parse(data []byte) (Agent, error) {
	var agent Agent
	script, err := part(data, bootName)
	if err != nil {
		return agent, fmt.Errorf("not a cell's user data: %w", err)
	}
	_, config, _ := bytes.Cut(script, []byte(ConfigFile+" <<'END'\n"))
	err = json.NewDecoder(bytes.NewReader(config)).Decode(&agent)
	return agent, err
}

func part(data []byte, name string) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	message, err := mail.ReadMessage(plain)
	if err != nil {
		return nil, err
	}
	parts := multipart.NewReader(message.Body, boundary)
	for {
		p, err := parts.NextPart()
		if err != nil {
			return nil, err
		}
		if p.FileName() == name {
			return io.ReadAll(base64.NewDecoder(base64.StdEncoding, p))
		}
	}
}
