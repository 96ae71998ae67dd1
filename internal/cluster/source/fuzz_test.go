package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// trickyScalars are those whose type or extent takes care in YAML.
var trickyScalars = []any{
	"", " ", "yes", "No", "y", "~", "null", "1", "010", "0x1F", "0b1", "1e3", "1_000", "1.5", ".5", "-1", ".inf", "1:30", "250m", "5d8f7c", "1e5f",
	"10.0.0.1", "2026-01-01", "2026-01-01T00:00:00Z", "0a1b-2c-3d-4e", "a: b", "a:b", "a #b", "a#b", "-", "- a", "--v=2", "---", "? a", "*a", "&a", "!a",
	"<<", "{}", "[a]", `"a"`, "it's", `a\b`, "a\tb", "é", "a\nb", "a\n\n b\n", " a\n", "a\n\n", "\u2028", "k:{\"a\":1}", ".", "/bin/sh", "items",
	strings.Repeat("a long line ", 12) + "ends", strings.Repeat("note: long ", 12), 0, 7, -7, 1.5, 1e21, true, nil,
}

func randomValue(rng *rand.Rand, depth int) any {
	switch choice := rng.IntN(4); {
	case depth > 0 && choice == 0:
		list := []any{}
		for range rng.IntN(4) {
			list = append(list, randomValue(rng, depth-1))
		}
		return list
	case depth > 0 && choice == 1:
		fields := map[string]any{}
		for range rng.IntN(4) {
			key, isString := trickyScalars[rng.IntN(len(trickyScalars))].(string)
			if !isString || key == "<<" || rng.IntN(4) > 0 {
				key = string(rune('a' + rng.IntN(6)))
			}
			fields[key] = randomValue(rng, depth-1)
		}
		return fields
	}
	return trickyScalars[rng.IntN(len(trickyScalars))]
}

var fragments = []string{"\n", " ", "  ", "-", "- ", ":", ": ", "#", `"`, "'", `\`, "|", ">", "{", "}", "[", "]", ",", "&a ", "*a", "\r", "\n---\n", "\n...\n", "\nitems:\n", "\t"}

func mutate(rng *rand.Rand, text string) string {
	for range 1 + rng.IntN(3) {
		at := rng.IntN(len(text) + 1)
		switch end := min(len(text), at+rng.IntN(12)); rng.IntN(3) {
		case 0:
			text = text[:at] + text[end:]
		case 1:
			text = text[:end] + text[at:]
		default:
			text = text[:at] + fragments[rng.IntN(len(fragments))] + text[at:]
		}
	}
	return text
}

func rounds(full int) int {
	if testing.Short() {
		return full / 20
	}
	return full
}

// checkBlockConverter holds the converter to the library, and reports whether it took the text.
func checkBlockConverter(t *testing.T, text string) bool {
	converted, took := new(blockConverter).convert([]byte(text))
	if !took {
		return false
	}
	var got, want any
	expected, err := yaml.YAMLToJSON([]byte(text))
	if errors.Join(err, json.Unmarshal(converted, &got), json.Unmarshal(expected, &want)) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q\n got: %s\nwant: %s, %v", text, converted, expected, err)
	}
	return true
}

func TestBlockConverterAgreesWithTheLibrary(t *testing.T) {
	rng, taken := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds(5000) {
		text, err := yaml.Marshal(map[string]any{"a": randomValue(rng, 3), "b": randomValue(rng, 3)})
		if err != nil {
			t.Fatal(err)
		}
		if checkBlockConverter(t, string(text)) {
			taken++
		}
		checkBlockConverter(t, strings.ReplaceAll(string(text), "\n", "\r\n"))
		for range 10 {
			checkBlockConverter(t, mutate(rng, string(text)))
		}
	}
	if taken < rounds(5000)/2 {
		t.Errorf("it took only %d of %d documents", taken, rounds(5000))
	}
}

func FuzzBlockConverter(f *testing.F) {
	f.Add(yamlList(nodeA, podP+"  labels:\n    a: |\n      text\n    b: 'c'\n"))
	f.Fuzz(func(t *testing.T, text string) { checkBlockConverter(t, text) })
}

// namesByLibrary parses text whole, without the splitter, and returns the name of each object.
func namesByLibrary(text string) (names []string, err error) {
	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(item)
			}
		case map[string]any:
			if kind, _ := value["kind"].(string); strings.HasSuffix(kind, "List") && value["items"] != nil {
				visit(value["items"])
			} else if metadata, ok := value["metadata"].(map[string]any); ok && value["items"] == nil && kind != "List" {
				if name, ok := metadata["name"].(string); ok && strings.HasPrefix(name, "obj-") {
					names = append(names, name)
				}
			}
		}
	}
	for decoder := yamlv3.NewDecoder(strings.NewReader(text)); ; {
		var doc any
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		visit(doc)
	}
}

// checkNothingDropped requires that text is refused, or yields each object that the library sees in it.
func checkNothingDropped(t *testing.T, text string) error {
	inv, err := readManifests(text)
	want, libraryErr := namesByLibrary(text)
	if err != nil || libraryErr != nil {
		return err
	}
	got := map[string]bool{}
	for obj := range inv.All() {
		got[obj.GetName()] = true
	}
	if i := slices.IndexFunc(want, func(name string) bool { return !got[name] }); i >= 0 {
		t.Fatalf("%q\ndropped %s, and read %v", text, want[i], slices.Collect(maps.Keys(got)))
	}
	return nil
}

func randomFile(t *testing.T, rng *rand.Rand) string {
	var docs [][]byte
	for d := range 1 + rng.IntN(3) {
		var objects []any
		for i := range 1 + rng.IntN(3) {
			objects = append(objects, map[string]any{
				"apiVersion": "v1", "kind": []string{"Pod", "ConfigMap"}[rng.IntN(2)], "x": randomValue(rng, 2),
				"metadata": map[string]any{"name": "obj-" + string(rune('a'+3*d+i))},
			})
		}
		doc := []any{objects[0], objects, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}}[rng.IntN(3)]
		indented := func(doc any) ([]byte, error) { return json.MarshalIndent(doc, "", "    ") }
		text, err := []func(any) ([]byte, error){json.Marshal, indented, yaml.Marshal, yamlv3.Marshal}[rng.IntN(4)](doc)
		if err != nil {
			t.Fatal(err)
		}
		docs = append(docs, text)
	}
	return string(bytes.Join(docs, []byte("\n---\n")))
}

func TestSplittingDropsNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range rounds(400) {
		text := randomFile(t, rng)
		if _, libraryErr := namesByLibrary(text); libraryErr == nil {
			if err := checkNothingDropped(t, text); err != nil {
				t.Fatalf("%q\n%v", text, err)
			}
		}
		for range 8 {
			_ = checkNothingDropped(t, mutate(rng, text)) // a refusal is a fair answer
		}
	}
}

func FuzzSplitting(f *testing.F) {
	for _, form := range forms {
		f.Add(strings.ReplaceAll(form.text, "name: ", "name: obj-"))
	}
	f.Fuzz(func(t *testing.T, text string) { _ = checkNothingDropped(t, text) })
}
