// Berth tells where a Kubernetes pod will land, why, and what will evict it.
package main

import (
	"os"

	"github.com/berth/berth/internal/entry/cli"
)

func main() { os.Exit(cli.Main()) }
