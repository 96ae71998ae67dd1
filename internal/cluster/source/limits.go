package source

import "fmt"

// The limits on input, each well above what an API server stores. docs/input.md states them.
const (
	maxFileBytes   = 4 << 30
	maxObjectBytes = 16 << 20
	maxDepth       = 256
	// maxAliasBytes is how much YAML aliases may add to one object, and maxAllAliasBytes to all together.
	maxAliasBytes    = 4 << 20
	maxAllAliasBytes = 64 << 20
)

var (
	errFileTooLarge   = fmt.Errorf("larger than the limit of %d GiB a file: split it, or use berth snapshot", maxFileBytes>>30)
	errObjectTooLarge = fmt.Errorf("no object ends within the limit of %d MiB", maxObjectBytes>>20)
	errTooDeep        = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)
	errAliases        = fmt.Errorf("YAML aliases expand past the limit of %d MiB an object or %d MiB in all", maxAliasBytes>>20, maxAllAliasBytes>>20)
)
