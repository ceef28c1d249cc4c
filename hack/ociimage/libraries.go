package ociimage

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"path"
	"regexp"
)

var lddPath = regexp.MustCompile(`(/\S+) \(0x`)

// AddProgram puts a Linux program of this machine at the path name, with the loader and the shared libraries it needs.
func (l Layer) AddProgram(ctx context.Context, name, source string) error {
	libraries, err := libraries(ctx, source)
	if err != nil {
		return fmt.Errorf("finding the libraries of %s: %w", source, err)
	}
	l[name] = Program(source)
	for _, library := range libraries {
		l[path.Clean(library)] = Program(library)
	}
	return nil
}

func libraries(ctx context.Context, program string) ([]string, error) {
	loader, err := loader(program)
	if err != nil || loader == "" {
		return nil, err
	}
	out, err := exec.CommandContext(ctx, "ldd", program).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("ldd: %w: %s", err, out)
	}
	if bytes.Contains(out, []byte("not found")) {
		return nil, fmt.Errorf("some are missing:\n%s", out)
	}
	// ldd calls a position-independent Go program static, and leaves out the loader that it cannot start without.
	paths := []string{loader}
	for _, match := range lddPath.FindAllSubmatch(out, -1) {
		paths = append(paths, string(match[1]))
	}
	return paths, nil
}

func loader(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}
