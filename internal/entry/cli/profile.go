package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

// profileFlags are kubectl's --profile and --profile-output.
type profileFlags struct{ name, output string }

// start begins to capture the profile, and finish writes it.
func (f profileFlags) start() (finish func() error, err error) {
	profile := pprof.Lookup(f.name)
	switch {
	case f.name == "none":
		return func() error { return nil }, nil
	case f.name == "block":
		runtime.SetBlockProfileRate(1)
	case f.name == "mutex":
		runtime.SetMutexProfileFraction(1)
	case f.name != "cpu" && profile == nil:
		return nil, fmt.Errorf("unknown profile %q: choose none, cpu, heap, goroutine, threadcreate, block or mutex", f.name)
	}
	file, err := os.Create(f.output)
	if err != nil {
		return nil, err
	}
	if profile == nil {
		return func() error {
			pprof.StopCPUProfile()
			return file.Close()
		}, pprof.StartCPUProfile(file)
	}
	return func() error {
		runtime.GC() // a heap profile is as of the last collection
		return cmp.Or(profile.WriteTo(file, 0), file.Close())
	}, nil
}
