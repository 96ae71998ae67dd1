// Package columns makes the tables that kubectl get prints, which a server has to supply.
package columns

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/jsonpath"

	"github.com/berth/berth/internal/base/kube"
)

// Custom is one of a CustomResourceDefinition's printer columns.
type Custom struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Priority int32  `json:"priority"`
	JSONPath string `json:"jsonPath"`
}

// layout is the table of one kind. In its headings, "|" parts the columns, and "||" comes before those of -o wide.
// A cell that is a time is shown as an age.
type layout struct {
	headings string
	cells    func(obj kube.Object, now time.Time) []any
}

func of[T kube.Object](headings string, cells func(T) []any) layout {
	return layout{headings, func(obj kube.Object, _ time.Time) []any { return cells(obj.(T)) }}
}

var plain = of("Name|Age", func(obj kube.Object) []any { return []any{obj.GetName(), obj.GetCreationTimestamp()} })

// Table returns the table of objects of one kind.
func Table(kind kube.Kind, custom []Custom, objects []runtime.Object, now time.Time) *metav1.Table {
	l := layoutOf(kind)
	if len(custom) > 0 {
		l = customLayout(custom)
	}
	table := &metav1.Table{Rows: make([]metav1.TableRow, len(objects))}
	var priority int32
	for heading := range strings.SplitSeq(l.headings, "|") {
		column := metav1.TableColumnDefinition{Name: heading, Type: "string", Priority: priority}
		switch heading {
		case "":
			priority = 1
			continue
		case "Name":
			column.Format = "name"
		}
		table.ColumnDefinitions = append(table.ColumnDefinitions, column)
	}
	for i, obj := range objects {
		cells := l.cells(obj.(kube.Object), now)
		for j, cell := range cells {
			if t, is := cell.(metav1.Time); is {
				cells[j] = age(t.Time, now)
			}
		}
		table.Rows[i] = metav1.TableRow{Cells: cells, Object: runtime.RawExtension{Object: obj}}
	}
	return table
}

func customLayout(columns []Custom) layout {
	columns = slices.SortedStableFunc(slices.Values(columns), func(a, b Custom) int { return cmp.Compare(a.Priority, b.Priority) })
	headings := "Name"
	for _, column := range columns {
		if column.Priority > 0 {
			headings += "|"
		}
		headings += "|" + cmp.Or(strings.ReplaceAll(column.Name, "|", " "), " ")
	}
	return of(headings, func(obj kube.Object) []any {
		cells := []any{obj.GetName()}
		for _, column := range columns {
			cells = append(cells, column.cell(obj.(runtime.Unstructured).UnstructuredContent()))
		}
		return cells
	})
}

func (c Custom) cell(fields map[string]any) any {
	path := jsonpath.New(c.Name).AllowMissingKeys(true)
	if path.Parse("{"+c.JSONPath+"}") != nil {
		return nil
	}
	found, _ := path.FindResults(fields)
	if len(found) == 0 || len(found[0]) == 0 {
		return nil
	}
	value := found[0][0].Interface()
	if t, err := time.Parse(time.RFC3339, fmt.Sprint(value)); err == nil && c.Type == "date" {
		return metav1.NewTime(t)
	}
	return value
}

func age(t, now time.Time) string {
	if t.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(now.Sub(t))
}

func orNone(text string) string { return cmp.Or(text, "<none>") }

func ratio[A, B ~int | ~int32](a A, b B) string { return fmt.Sprintf("%d/%d", a, b) }

func joined[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ",")
}
