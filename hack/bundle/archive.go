package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
)

// write puts the programs under bin/ in an archive, and its digest beside it, as sha256sum would.
func write(path string, programs []string) (sum string, err error) {
	var members []distribution.Member
	for _, program := range programs {
		members = append(members, distribution.Member{Name: "bin/" + filepath.Base(program), Source: program, Executable: true})
	}
	if sum, err = distribution.WriteArchive(path, members); err != nil {
		return "", err
	}
	return sum, os.WriteFile(path+".sha256", fmt.Appendf(nil, "%s  %s\n", sum, filepath.Base(path)), 0o644)
}
