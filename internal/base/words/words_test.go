package words

import (
	"math"
	"testing"
)

func TestSomeCountsWhatIsPastTheLimit(t *testing.T) {
	for limit, want := range map[int]string{1: "a and 3 more", 2: "a, b and 2 more", 3: "a, b, c and d", math.MaxInt: "a, b, c and d"} {
		if got := Some([]string{"a", "b", "c", "d"}, limit); got != want {
			t.Errorf("with a limit of %d: got %q, want %q", limit, got, want)
		}
	}
}
