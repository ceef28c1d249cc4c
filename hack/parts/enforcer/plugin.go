package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"
)

// timeout is shorter than the kubelet's for creating a pod's sandbox.
const timeout = time.Minute

// plugin speaks the CNI protocol, and returns the exit code.
func plugin(command string) int {
	switch command {
	case "VERSION":
		fmt.Println(`{"cniVersion": "1.0.0", "supportedVersions": ["1.0.0"]}`)
	case "ADD":
		if err := add(); err != nil {
			fmt.Printf(`{"cniVersion": "1.0.0", "code": 11, "msg": %q}`, err)
			return 1
		}
	}
	return 0
}

func add() error {
	var config struct {
		Sockets    []string
		PrevResult json.RawMessage
	}
	var result struct {
		IPs []struct{ Address netip.Prefix }
	}
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return err
	}
	if err := json.Unmarshal(config.PrevResult, &result); err != nil || len(result.IPs) == 0 {
		return errors.Join(errors.New("the pod has no address"), err)
	}
	args := map[string]string{}
	for pair := range strings.SplitSeq(os.Getenv("CNI_ARGS"), ";") {
		key, value, _ := strings.Cut(pair, "=")
		args[key] = value
	}
	path := fmt.Sprintf("/%s/%s/%s/%s", args["K8S_POD_NAMESPACE"], args["K8S_POD_NAME"], args["K8S_POD_UID"], result.IPs[0].Address.Addr())
	var calls sync.WaitGroup
	failures := make([]error, len(config.Sockets))
	for i, socket := range config.Sockets {
		calls.Go(func() { failures[i] = announce(socket, path) })
	}
	calls.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	_, err := os.Stdout.Write(config.PrevResult)
	return err
}

func announce(socket, path string) error {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		for {
			// The controller may be starting.
			if conn, err := net.Dial("unix", socket); err == nil || ctx.Err() != nil {
				return conn, err
			}
			time.Sleep(100 * time.Millisecond)
		}
	}}}
	response, err := client.Post("http://enforcer"+path, "", nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if reason, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return errors.New(string(reason))
	}
	return nil
}
