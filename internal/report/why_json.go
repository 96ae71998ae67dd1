package report

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"

	"github.com/berth/berth/internal/question/why"
)

// WhyJSON writes as it goes, since with all nodes for every pod the text can be far larger than the result.
func WhyJSON(w io.Writer, result *why.Result) error {
	encoder := jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return json.MarshalEncode(encoder, result, json.Deterministic(true), v1.OmitEmptyWithLegacySemantics(true))
}
