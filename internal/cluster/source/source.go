// Package source reads objects from files, standard input, the embedded demo or a live cluster.
//
// Files are streamed: one goroutine cuts them into chunks of one object each, a worker per core decodes the chunks,
// and a collector takes the results in order. So memory follows the objects, not the text, and the first error in a
// file is the one reported.
package source

import (
	"bytes"
	_ "embed"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/cluster/inventory"
)

//go:embed demo.yaml
var demo []byte

// Demo returns the embedded cluster.
func Demo() (*inventory.Inventory, error) {
	// Its items share anchors, and converting them together is ten times as quick as one by one.
	text, err := yaml.YAMLToJSON(demo)
	if err != nil {
		return nil, err
	}
	c, err := load(asDump, "default", func(emit emitter) error {
		return splitFile(bytes.NewReader(text), file{name: "demo"}, emit)
	})
	if err != nil {
		return nil, err
	}
	for i := range c.objects {
		c.objects[i].origin = inventory.Origin{} // there is no file for a reader to open
	}
	inv := c.inventory()
	inv.Now = newestTimestamp(inv)
	return inv, nil
}

// Dump reads a cluster from files and directories; "-" is stdin. Its objects get field defaults only.
func Dump(paths []string, stdin io.Reader) (*inventory.Inventory, error) {
	c, err := load(asDump, "default", func(emit emitter) error { return splitPaths(paths, stdin, emit) })
	if err != nil {
		return nil, err
	}
	inv := c.inventory()
	inv.Now = newestTimestamp(inv)
	findGaps(inv, c.listed)
	return inv, nil
}

// Manifests reads objects that are not applied yet. They are as written, but for namespace where they name none.
func Manifests(paths []string, stdin io.Reader, namespace string) (*inventory.Inventory, error) {
	c, err := load(asManifests, namespace, func(emit emitter) error { return splitPaths(paths, stdin, emit) })
	if err != nil {
		return nil, err
	}
	return c.inventory(), nil
}
