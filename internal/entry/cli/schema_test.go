package cli

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/berth/berth/internal/advice/harm"
)

func schemaFile(command string) string { return checkout + "/docs/schema/" + command + ".json" }

// TestSchemasAreThoseOfTheTypes holds docs/schema to the results' types. -update rewrites it.
func TestSchemasAreThoseOfTheTypes(t *testing.T) {
	for command, result := range results {
		schema, err := jsonschema.ForType(result, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[harm.Verdict](): {Type: "string", Enum: []any{harm.Harmless, harm.Harmful, harm.Unknown}},
		}})
		must(t, err)
		schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "berth "+command+" -o json"
		allowNewFields(schema)
		want, err := json.MarshalIndent(schema, "", "  ")
		must(t, err)
		if want = append(want, '\n'); *update {
			must(t, os.WriteFile(schemaFile(command), want, 0o644))
		}
		published, err := os.ReadFile(schemaFile(command))
		must(t, err)
		if diff := cmp.Diff(string(want), strings.ReplaceAll(string(published), "\r\n", "\n")); diff != "" {
			t.Errorf("%s is out of date (-types +published):\n%s", schemaFile(command), diff)
		}
	}
}

// allowNewFields lets a later release's output pass this one's schema.
func allowNewFields(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Properties) > 0 {
		schema.AdditionalProperties = nil
	}
	for _, property := range schema.Properties {
		allowNewFields(property)
	}
	allowNewFields(schema.Items)
}

// documentedCodes has the row of docs/json.md for each code.
func documentedCodes(t *testing.T) map[string]string {
	rows := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`[A-Z][^|]*)\\|.*").FindAllStringSubmatch(manual(t)["docs/json.md"], -1) {
		for _, code := range captures(codeSpan, row[1]) {
			rows[code] += row[0]
		}
	}
	return rows
}

// checkJSON holds a command's output to its schema, and each code's data to the manual.
func checkJSON(t *testing.T, command, output string, codes map[string]string) {
	t.Helper()
	text, err := os.ReadFile(schemaFile(command))
	must(t, err)
	var schema jsonschema.Schema
	var result any
	must(t, json.Unmarshal(text, &schema))
	must(t, json.Unmarshal([]byte(output), &result))
	resolved, err := schema.Resolve(nil)
	must(t, err)
	must(t, resolved.Validate(result))

	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(item)
			}
		case map[string]any:
			code, coded := value["code"].(string)
			if _, isFinding := value["subject"]; isFinding && !coded {
				code, coded = value["type"].(string)
			}
			data, _ := value["data"].(map[string]any)
			for field := range data {
				if coded && !strings.Contains(codes[code], "`"+field+"`") {
					t.Errorf("docs/json.md does not have the field %s of %s", field, code)
				}
			}
			if coded && codes[code] == "" {
				t.Errorf("docs/json.md does not list the code %q", code)
			}
			for _, item := range value {
				visit(item)
			}
		}
	}
	visit(result)
}

func TestManualListsEveryCodeAndNoOther(t *testing.T) {
	var inSource []string
	must(t, filepath.WalkDir(checkout+"/internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err == nil {
			ast.Inspect(file, func(node ast.Node) bool {
				if literal, is := codeIn(node).(*ast.BasicLit); is && literal.Kind == token.STRING {
					inSource = append(inSource, strings.Trim(literal.Value, `"`))
				}
				return true
			})
		}
		return err
	}))
	slices.Sort(inSource)
	if diff := cmp.Diff(slices.Compact(inSource), slices.Sorted(maps.Keys(documentedCodes(t)))); diff != "" {
		t.Errorf("-source +docs/json.md:\n%s", diff)
	}
}

// codeIn returns the value that a node gives to a constant of type Code, or to a field or method of that name.
func codeIn(node ast.Node) ast.Expr {
	isCode := func(name ast.Expr) bool {
		if qualified, is := name.(*ast.SelectorExpr); is {
			name = qualified.Sel
		}
		plain, is := name.(*ast.Ident)
		return is && plain.Name == "Code"
	}
	switch n := node.(type) {
	case *ast.ValueSpec:
		if isCode(n.Type) && len(n.Values) > 0 {
			return n.Values[0]
		}
	case *ast.KeyValueExpr:
		if isCode(n.Key) {
			return n.Value
		}
	case *ast.AssignStmt:
		if isCode(n.Lhs[0]) {
			return n.Rhs[0]
		}
	case *ast.CallExpr:
		if isCode(n.Fun) && len(n.Args) == 1 {
			return n.Args[0]
		}
	case *ast.FuncDecl:
		if isCode(n.Name) {
			return n.Body.List[0].(*ast.ReturnStmt).Results[0]
		}
	}
	return nil
}

func TestAnswersOnPublicReportsFollowTheSchemasAndTheManual(t *testing.T) {
	reports, _ := filepath.Glob("testdata/reports/*.yaml") // the pattern is well-formed
	codes := documentedCodes(t)
	for _, report := range reports {
		for command, question := range map[string]string{"why": "-A pods", "plan": "fail nodes --each node", "check": "--fail-on never"} {
			checkJSON(t, command, answer(t, command+" "+question+" -o json --from "+filepath.ToSlash(report)), codes)
		}
	}
}
