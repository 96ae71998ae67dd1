package steps

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// wait is how long to let time pass, or untilRest.
type wait time.Duration

func defineWait(*pflag.FlagSet) builder {
	return func(args []string, _ Scope) (Action, error) {
		if len(args) == 0 {
			return untilRest, nil
		}
		text := args[0]
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s" // as for sleep
		}
		duration, err := time.ParseDuration(text)
		if err != nil || len(args) > 1 || duration < 0 || duration > 365*24*time.Hour {
			return nil, fmt.Errorf("wait takes one duration of up to a year, such as 90s or 5m, not %q", strings.Join(args, " "))
		}
		return wait(duration), nil
	}
}

const untilRest = wait(-1)

func (w wait) play(p *Player) error {
	if w == untilRest {
		p.waitFor(func() bool { return false }, forever)
	} else {
		p.advanceTo(p.Now().Add(time.Duration(w)))
	}
	return nil
}
