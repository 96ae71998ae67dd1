package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/report"
)

// format is the value of -o.
type format struct {
	name    string
	choices []string
}

// addTo adds -o to cmd and its subcommands. The first choice is the default.
func (f *format) addTo(cmd *cobra.Command, choices ...string) {
	f.choices = choices
	cmd.PersistentFlags().StringVarP(&f.name, "output", "o", choices[0], "output `format`: "+words.Or(choices))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // it was just added
}

func (f *format) validate() error {
	if !slices.Contains(f.choices, f.name) {
		return fmt.Errorf("unknown output format %q: choose %s", f.name, words.Or(f.choices))
	}
	return nil
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// style fits text to where it goes.
func (f *format) style(out io.Writer, names kube.ShortNames) report.Style {
	style := report.Style{Wide: f.name == "wide", NodeNames: names}
	if file, isFile := out.(*os.File); isFile && isTerminal(out) {
		style.Columns, _, _ = term.GetSize(int(file.Fd())) // 0 stands for the width of a pipe
		style.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return style
}
