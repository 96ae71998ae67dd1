package cli

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/snapshot"
	"github.com/berth/berth/internal/report"
)

func newSnapshotCommand() *cobra.Command {
	var in inputFlags
	var output string
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save the cluster as one file that is safe to attach to a ticket",
		Long:  "Save all that Berth needs of a cluster as one Kubernetes List, to FILE or to stdout.\n\n" + snapshot.Reveals,
		Example: `  berth snapshot cluster.json.gz
  berth snapshot --from dump/ -o yaml > cluster.yaml
  berth why -A --from cluster.json.gz`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runSnapshot(cmd, &in, append(args, "-")[0], output)
		},
	}
	in.addClusterFlags(cmd)
	addImpliedFlag(cmd, "all-namespaces", "A")
	cmd.Flags().StringVarP(&output, "output", "o", "", "`format`: json or yaml (default: by FILE's ending, else json)")
	return cmd
}

func runSnapshot(cmd *cobra.Command, flags *inputFlags, path, output string) error {
	unzipped, zipped := strings.CutSuffix(path, ".gz")
	if ending := filepath.Ext(unzipped); output == "" && (ending == ".yaml" || ending == ".yml") {
		output = "yaml"
	}
	format, known := snapshot.Formats[cmp.Or(output, "json")]
	if !known {
		return fmt.Errorf("-o takes json or yaml, not %q; a file's name goes last: berth snapshot FILE", output)
	}
	in, err := flags.load(cmd)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("namespace") {
		in.flagWarnings = append(in.flagWarnings, "-n does not narrow a snapshot: it has every namespace that you may read.")
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()
	objects := 0
	write := func(w io.Writer) (err error) {
		if !zipped {
			objects, err = snapshot.Write(ctx, w, in.cluster, format)
			return err
		}
		zipper := gzip.NewWriter(w)
		objects, err = snapshot.Write(ctx, zipper, in.cluster, format)
		return cmp.Or(err, zipper.Close())
	}
	where := "stdout"
	if path == "-" {
		err = write(cmd.OutOrStdout())
	} else {
		where, err = path, replaceFile(path, write)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // its path is the temporary file's
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", where, err)
	}
	report.Warnings(cmd.ErrOrStderr(), in.warnings(nil))
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s to %s.\n%s\n", words.Count(objects, "object"), report.Safe(where), snapshot.Reveals)
	return nil
}

// replaceFile leaves path either as it was or complete. A device or a pipe is written to, not replaced.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".berth-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
