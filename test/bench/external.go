package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

func loadCommand() *cobra.Command {
	var work load.Work
	var namespace string
	cmd := &cobra.Command{
		Use: "load KUBECONFIG...", Short: "Create pods in any clusters at once, and time them. The pods are left there.", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if work.Pods < 1 || work.Clients < 0 {
				return errors.New("--pods must be at least 1, and --clients at least 0")
			}
			targets := make([]load.Target, len(paths))
			for i, path := range paths {
				config, err := clientcmd.BuildConfigFromFlags("", path)
				if err == nil {
					targets[i], err = load.NewTarget(cmd.Context(), config, namespace)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", path, err)
				}
			}
			each, err := work.Run(cmd.Context(), targets...)
			if err != nil {
				return err
			}
			for i, samples := range append(each, slices.Concat(each...)) {
				d := samples.Latencies()
				cmd.Printf("%s: %d pods, %.1f a second; p50 %.3f s, p99 %.3f s\n", append(paths, "all")[i], len(d), samples.Rate(), d.Percentile(50), d.Percentile(99))
			}
			return nil
		},
	}
	cmd.SetOut(os.Stdout)
	cmd.Flags().IntVar(&work.Pods, "pods", 100, "Pods for each cluster.")
	cmd.Flags().IntVar(&work.Clients, "clients", clients, "Creations under way at once in each cluster. With 0, each waits for the last pod to be ready.")
	cmd.Flags().BoolVar(&work.Token, "token", false, "Mount the default ServiceAccount's token.")
	cmd.Flags().StringVar(&work.Image, "image", load.Pause, "The pods' image.")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "load", "Namespace, which is made if it is missing.")
	return cmd
}
