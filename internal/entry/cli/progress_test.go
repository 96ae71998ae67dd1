package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/base/progress"
)

func TestProgressShowsOnlyForLongWorkAndLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		_, done := startProgressLine(t.Context(), &out, "Quick")
		done()
		ctx, done := startProgressLine(t.Context(), &out, "Playing")
		time.Sleep(progressEvery + time.Millisecond)
		_ = progress.Report(ctx, "failures tried", 3, 40)
		time.Sleep(progressEvery)
		done()
		if want := "Playing for 1s\r\x1b[KPlaying for 1s: 3 of 40 failures tried\r\x1b[K"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}
