package kube

import (
	"encoding/json"
	"slices"

	"al.essio.dev/pkg/shellescape"
)

// Command is a kubectl command, without the program's name and the flags that choose the cluster.
type Command []string

// Kubectl makes a command about the objects of a namespace, or about those of none if that is empty.
func Kubectl(namespace string, args ...string) Command {
	if namespace == "" {
		return args
	}
	return append(Command{"-n", namespace}, args...)
}

// Line writes the command for a POSIX shell, with the flags that lead it to the cluster that was read.
func (c Command) Line(clusterFlags []string) string {
	return shellescape.QuoteCommand(slices.Concat([]string{"kubectl"}, clusterFlags, c))
}

// JSON writes an API type or a plain map on one line, as for kubectl patch.
func JSON(value any) string {
	text, _ := json.Marshal(value) // those always encode
	return string(text)
}
