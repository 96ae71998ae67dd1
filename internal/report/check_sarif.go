package report

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/question/check"
)

// CheckSARIF writes the findings as SARIF 2.1.0, whose levels have the same names as the severities.
func CheckSARIF(w io.Writer, result *check.Result) error {
	type object = map[string]any
	text := func(text string) object { return object{"text": text} }
	rules, results, notifications := []object{}, []object{}, []object{}
	for _, rule := range check.Rules {
		rules = append(rules, object{
			"id": rule.Name, "shortDescription": text(rule.Summary), "fullDescription": text(rule.Explanation),
			"defaultConfiguration": object{"level": rule.Severity},
		})
	}
	for _, f := range result.Findings {
		place := object{"logicalLocations": []object{{"fullyQualifiedName": f.Object, "kind": "resource"}}, "physicalLocation": physicalLocation(f)}
		results = append(results, object{
			"ruleId": f.Rule, "ruleIndex": slices.Index(check.Rules, check.RuleNamed(f.Rule)), "level": f.Severity,
			"message": text(f.Object + ": " + f.Message + " Fix: " + f.Fix), "locations": []object{place},
		})
	}
	for _, warning := range result.Warnings {
		notifications = append(notifications, object{"level": "warning", "message": text(warning)})
	}
	return JSON(w, object{"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": []object{{
		"tool":        object{"driver": object{"name": "berth", "rules": rules}},
		"invocations": []object{{"executionSuccessful": true, "toolExecutionNotifications": notifications}},
		"results":     results,
	}}})
}

// physicalLocation is there for every result, as code scanning demands. An object that no file holds gets a path of its own.
func physicalLocation(f check.Finding) map[string]any {
	file, line := filepath.ToSlash(f.File), max(f.Line, 1)
	if file == "" {
		file = "cluster/" + strings.ReplaceAll(f.Object, " ", "/")
	}
	if f.RenderedIn != "" { // a rendered line is not the template's
		line = 1
	}
	return map[string]any{"artifactLocation": map[string]any{"uri": (&url.URL{Path: file}).String()}, "region": map[string]any{"startLine": line}}
}
