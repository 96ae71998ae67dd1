package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"strings"

	"github.com/berth/berth/internal/base/kube"
)

//go:embed page/*.js page/*.css
var pageFiles embed.FS

// pageStart is all that a page is given. With no plan, it asks the server that it came from.
type pageStart struct {
	Cluster string     `json:"cluster"`
	Plan    *PlanSheet `json:"plan,omitempty"`
	// Failures has the plans of a sweep's worst failures, by their steps.
	Failures map[string]*PlanSheet `json:"failures,omitempty"`
}

// LivePage writes the page of `berth ui`.
func LivePage(w io.Writer, cluster string) error {
	return writePage(w, "Berth: "+cluster, pageStart{Cluster: Safe(cluster)}, "This page needs JavaScript.")
}

// writePage puts the style, the modules and the start into one file, which may load nothing else. The modules import each
// other by the names in an import map, so nothing has to bundle them.
func writePage(w io.Writer, title string, start pageStart, withoutScript string) error {
	data, err := json.Marshal(start) // which escapes all that could end the element
	if err != nil {
		return err
	}
	var style strings.Builder
	modules := map[string]string{}
	files, _ := fs.ReadDir(pageFiles, "page") // they are embedded
	for _, file := range files {
		content, _ := pageFiles.ReadFile("page/" + file.Name())
		if name, isModule := strings.CutSuffix(file.Name(), ".js"); isModule {
			modules["berth/"+name] = "data:text/javascript;base64," + base64.StdEncoding.EncodeToString(fmt.Appendf(content, "//# sourceURL=%s", file.Name()))
		} else {
			style.Write(content)
		}
	}
	imports, connects := kube.JSON(map[string]any{"imports": modules}), "'self'"
	if start.Plan != nil {
		connects = "'none'"
	}
	// No text in the data can know a nonce that is made from it, and the same answer still gives the same bytes.
	sum := sha256.Sum256(fmt.Append(data, imports, title))
	_, err = fmt.Fprintf(w, `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'nonce-%[1]x'; script-src 'nonce-%[1]x'; connect-src %[2]s; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<title>%[3]s</title><link rel="icon" href="data:,">
<style nonce="%[1]x">%[4]s</style>
<script nonce="%[1]x" type="importmap">%[5]s</script>
<script id="start" type="application/json">%[6]s</script>
<script nonce="%[1]x" type="module">import "berth/main";</script>
</head><body><noscript><pre>%[7]s</pre></noscript></body></html>
`, sum[:16], connects, html.EscapeString(Safe(title)), &style, imports, data, html.EscapeString(withoutScript))
	return err
}
