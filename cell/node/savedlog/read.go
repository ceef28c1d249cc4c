package savedlog

import (
	"bytes"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Read returns a saved log as a kubelet would serve it for the options, and whether that log was saved.
func Read(ctx context.Context, api client.Reader, pod *corev1.Pod, options corev1.PodLogOptions, now time.Time) ([]byte, bool, error) {
	var secret corev1.Secret
	if err := api.Get(ctx, secretKey(pod), &secret); err != nil {
		return nil, false, client.IgnoreNotFound(err)
	}
	content, saved := secret.Data[source{options.Container, options.Previous}.key()]
	return selectLines(content, options, now), saved, nil
}

func selectLines(content []byte, options corev1.PodLogOptions, now time.Time) []byte {
	lines := slices.Collect(bytes.Lines(content))
	if options.TailLines != nil {
		lines = lines[len(lines)-int(min(max(*options.TailLines, 0), int64(len(lines)))):]
	}
	var since time.Time
	if options.SinceTime != nil {
		since = options.SinceTime.Time
	} else if options.SinceSeconds != nil {
		since = time.Unix(now.Unix()-*options.SinceSeconds, 0)
	}
	var out []byte
	for _, line := range lines {
		stamp, text, _ := bytes.Cut(line, []byte(" "))
		if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil && at.Before(since) {
			continue
		}
		if options.Timestamps {
			text = line
		}
		out = append(out, text...)
	}
	if options.LimitBytes != nil {
		out = out[:min(max(*options.LimitBytes, 0), int64(len(out)))]
	}
	return out
}
