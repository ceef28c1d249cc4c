package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
)

// settings are the same for all stages.
type settings struct {
	runs, pods, tenants int
	out                 string
}

func (s *settings) addFlags(flags *pflag.FlagSet) {
	flags.IntVar(&s.runs, "runs", 3, "Runs of each stage. A figure is their median.")
	flags.IntVar(&s.pods, "pods", 10000, "Pods in a burst. Some stages make a fixed share of them.")
	flags.IntVar(&s.tenants, "tenants", 1000, "Simulated tenants. Churn makes a tenth as many real ones.")
	flags.StringVar(&s.out, "out", "_artifacts", "Directory of the results.")
}

// flags returns those that give another process the same settings.
func (s *settings) flags() []string {
	return []string{fmt.Sprint("--runs=", s.runs), fmt.Sprint("--pods=", s.pods), fmt.Sprint("--tenants=", s.tenants), "--out=" + s.out}
}

func (s *settings) validate() error {
	if s.runs < 1 || s.pods < 100 || s.tenants < 100 {
		return errors.New("--runs must be at least 1, and --pods and --tenants at least 100")
	}
	return nil
}
