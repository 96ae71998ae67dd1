package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/internal/base/kube"
)

// version is set by a release's build. Any other has its module's.
var version string

func ownVersion() string {
	built := "(unknown)"
	if info, known := debug.ReadBuildInfo(); known {
		built = cmp.Or(info.Main.Version, built)
	}
	return cmp.Or(version, built)
}

func versionText() string {
	return "Berth " + ownVersion() + "\nMatches Kubernetes " + kube.MatchedRelease + "\n"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print Berth's version, and the Kubernetes release that it matches",
		Example: "  berth version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), versionText())
			return err
		},
	}
}

// releaseWarning is for a cluster of another minor release. One that does not tell its version gets none.
func releaseWarning(ctx context.Context, config *rest.Config) string {
	config = rest.CopyConfig(config)
	config.Timeout = cmp.Or(config.Timeout, 5*time.Second)
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return ""
	}
	info, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return ""
	}
	theirs, err := utilversion.ParseMajorMinor(info.GitVersion)
	if ours := utilversion.MustParseMajorMinor(kube.MatchedRelease); err == nil && !theirs.EqualTo(ours) {
		return fmt.Sprintf("The cluster runs Kubernetes %s, and Berth matches %s: scores and the newest fields may differ.", theirs, ours)
	}
	return ""
}
