package source

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// notAnObject is well-formed text that is something else. In a directory it is skipped with a warning.
type notAnObject string

func (n notAnObject) Error() string { return "not a Kubernetes object: " + string(n) }

func (e lineError) Unwrap() error { return e.error }

// lookalikes are what people give in place of objects. They are tried only on text that failed.
var lookalikes = []struct{ pattern, advice string }{
	{`\A(PK\x03\x04|(?s:.{257})ustar)`, "this is an archive: unpack it, and give the directory"},
	{`\x00`, "this is not text in UTF-8, or in UTF-16 with a byte order mark"},
	{`(?m)\AName: {2,}\S`, "this is the output of kubectl describe, which leaves out much: " + dumpAdvice},
	{`\A(NAMESPACE|NAME|LAST SEEN) {2,}[A-Z]`, "this is a table from kubectl get: " + dumpAdvice},
	{`\A(Error from server|error: |No resources found|Unable to connect|The connection to the server)`, "this is a message from kubectl, not its output"},
	{"\\A```", "this has Markdown's ``` around it: remove those lines"},
	{`\A//`, "JSON has no comments: remove the lines that begin with //"},
	{`\A(NAME: .*\nLAST DEPLOYED|Pulled: )`, "this is a report from Helm: use the output of helm template or helm get manifest, from its first ---"},
}

const dumpAdvice = "run berth snapshot, or kubectl get nodes,pods -A -o yaml"

// diagnose adds the file and line to an error, and replaces it where the text shows a plainer cause.
func diagnose(c *chunk, err error) error {
	if c.fault != nil {
		return c.fault
	}
	origin := c.origin
	if at, ok := errors.AsType[lineError](err); ok {
		origin.Line = at.line
	}
	for _, lookalike := range lookalikes {
		if regexp.MustCompile(lookalike.pattern).Match(c.text[:min(len(c.text), 1024)]) {
			return fmt.Errorf("%s: %s", c.origin, lookalike.advice)
		}
	}
	if errors.Is(err, errTooDeep) || errors.Is(err, errAliases) {
		return fmt.Errorf("%s: %w", origin, err)
	}
	_, foreign := errors.AsType[notAnObject](err)
	_, inField := errors.AsType[fieldError](err)
	unparsed := c.isYAML && !foreign && !inField
	number := c.origin.Line
	for line := range bytes.Lines(c.text) {
		if fault := faultIn(line, number-origin.Line, unparsed); fault != "" {
			origin.Line = number
			return fmt.Errorf("%s: %s", origin, fault)
		}
		number++
	}
	return fmt.Errorf("%s: %w", origin, err)
}

var placeholder = lazyRegexp(`^[^#]*(\{\{-? *[.$a-zA-Z/]|\{%|\$\{\w+)`)

// faultIn names what is wrong with a line at some distance from that of an error. Where YAML did not parse, the cause
// may be far from where the parser gave up.
func faultIn(line []byte, distance int, unparsed bool) string {
	near := unparsed && -1 <= distance && distance <= 1
	switch {
	case (distance == 0 || unparsed && startsPlaceholder(line)) && placeholder().Match(line):
		return "this is a template that is not rendered yet: pipe in the output of helm template (or of whatever fills it), and give - as the file"
	case unparsed && !utf8.Valid(line):
		return "this line is not UTF-8: save the file as UTF-8"
	case near && hasPrefix(bytes.TrimLeft(line, " "), "\t"):
		return "invalid YAML: this line is indented with a tab; use spaces"
	case near && bytes.ContainsRune(line, '\u00a0'):
		return "invalid YAML: this line has a no-break space, as text copied from a web page may; use an ordinary space"
	}
	return ""
}

// startsPlaceholder reports whether a line or its value begins with an unquoted placeholder.
func startsPlaceholder(line []byte) bool {
	line = bytes.TrimLeft(line, " -")
	return hasPrefix(line, "{{") || hasPrefix(line, "{%") || bytes.Contains(line, []byte(": {{"))
}

// fieldError is a value of the wrong type.
type fieldError struct{ error }

// decodeError words the JSON decoder's error for what is at path.
func (w *decoding) decodeError(err error, path, what string) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		before := w.chunk.text[:min(int(syntax.ByteOffset), len(w.chunk.text))]
		return lineError{w.chunk.origin.Line + bytes.Count(before, []byte{'\n'}), fmt.Errorf("invalid JSON: %w", syntax.Err)}
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return w.errorAt(path, fmt.Errorf("cannot read %s: %w", what, err))
	}
	field := ""
	for token := range semantic.JSONPointer.Tokens() {
		if i, err := strconv.Atoi(token); err == nil {
			field = indexPath(field, i)
		} else {
			field = childPath(field, token)
		}
	}
	return w.errorAt(childPath(path, field), fieldError{fmt.Errorf("%s: %s %s", what, field, mismatch(semantic))})
}

func mismatch(err *json.SemanticError) string {
	found := map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '{': "a mapping", '[': "a list"}[err.JSONKind]
	goType := err.GoType
	for goType != nil && goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	switch goType {
	case nil:
		return "is invalid"
	case reflect.TypeFor[resource.Quantity]():
		return "must be a quantity, such as 500m, 2 or 512Mi"
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime]():
		return "must be a time, such as 2026-01-02T15:04:05Z"
	case reflect.TypeFor[intstr.IntOrString]():
		return "must be a whole number or a string"
	}
	switch goType.Kind() {
	case reflect.String:
		if err.JSONKind != '{' && err.JSONKind != '[' {
			return "must be a string, but reads as " + found + ": put it in quotes"
		}
		return "must be a string, not " + found
	case reflect.Slice:
		return "must be a list, not " + found + `: start each entry with "- "`
	case reflect.Struct, reflect.Map:
		return "must be a mapping, not " + found
	case reflect.Bool:
		return "must be true or false, not " + found
	}
	if err.JSONKind == '0' {
		return fmt.Sprintf("must be a whole number of at most %d bits, with no decimal point", goType.Size()*8)
	}
	return "must be a whole number, not " + found
}
