package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

type excess struct {
	name string
	open func() io.Reader
	want error
}

func excesses() []excess {
	text := func(text string) func() io.Reader { return func() io.Reader { return strings.NewReader(text) } }
	forever := func(start, repeated string) func() io.Reader {
		return func() io.Reader {
			return io.MultiReader(strings.NewReader(start), &endless{text: strings.Repeat(repeated, 1000)})
		}
	}
	laughs := podP + "a0: &a0 [ha, ha]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	var stairs strings.Builder
	for depth := range 2 * maxDepth {
		stairs.WriteString(strings.Repeat(" ", depth) + "a:\n")
	}
	big := "x: &big " + strings.Repeat("x", 64<<10) + "\n"
	return []excess{
		{"JSON string", forever(`{"a": "`, "x"), errObjectTooLarge},
		{"JSON item", forever(`{"items": [{"a": [`, "1,"), errObjectTooLarge},
		{"YAML document", forever(podP, "a: b\n"), errObjectTooLarge},
		{"YAML item", forever("items:\n- a: b\n", "  c: d\n"), errObjectTooLarge},
		{"one line", forever("", "x"), errObjectTooLarge},
		{"blank lines", forever("", "\n"), errObjectTooLarge},
		{"empty documents", forever("", "---\n"), errObjectTooLarge},
		{"JSON nesting", forever(`{"a":`, "["), errTooDeep},
		{"flow nesting", text(podP + "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300)), errTooDeep},
		{"extreme flow nesting", text(podP + "a: " + strings.Repeat("[", 1<<20)), errTooDeep},
		{"block nesting", text(stairs.String()), errTooDeep},
		{"aliases of aliases", text(laughs), errAliases},
		{"an alias of itself", text(podP + "a: &a [*a]\n"), errAliases},
		{"aliases of a long string", text(podP + big + "y: [" + strings.Repeat("*big,", 10_000) + "]\n"), errAliases},
		{"aliases in many objects", forever("", "---\n"+podP+big+"y: ["+strings.Repeat("*big,", 60)+"]\n"), errAliases},
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("reads each limit's worth of text")
	}
	for _, excess := range excesses() {
		if _, err := Dump([]string{"-"}, excess.open()); !errors.Is(err, excess.want) {
			t.Errorf("%s: got %v, want %v", excess.name, err, excess.want)
		}
	}
	sparse := filepath.Join(t.TempDir(), "huge.json")
	if err := errors.Join(os.WriteFile(sparse, nil, 0o600), os.Truncate(sparse, maxFileBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Dump([]string{sparse}, nil); !errors.Is(err, errFileTooLarge) {
		t.Errorf("a huge file: got %v", err)
	}
}

// BenchmarkRefusal shows how soon input past a limit is refused. The target is a second.
func BenchmarkRefusal(b *testing.B) {
	for _, excess := range excesses() {
		b.Run(excess.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Dump([]string{"-"}, excess.open()); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}
