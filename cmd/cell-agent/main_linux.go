// Command cell-agent runs one pod in the VM that it is started in.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent"
	aws "github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws/metadata"
	gce "github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/gce/metadata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
)

func main() {
	config := pflag.String("config", userdata.ConfigFile, "The file that the user data wrote. Drop-ins are in directories beside it.")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *config)
	if ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "cell-agent:", err)
		os.Exit(1)
	}
	stop()
}

func run(ctx context.Context, config string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	o := agent.Options{DropIns: filepath.Dir(config), Programs: filepath.Dir(self)}
	content, err := os.ReadFile(config)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, &o.Agent); err != nil {
		return fmt.Errorf("%s: %w", config, err)
	}
	switch o.Cloud {
	case "aws":
		o.Metadata, err = aws.New(ctx)
	case "gce":
		o.Metadata, err = gce.New()
	default:
		err = fmt.Errorf("%s: no such cloud: %q", config, o.Cloud)
	}
	if err != nil {
		return err
	}
	return agent.Run(ctx, o)
}
