// Package source reads objects from files, standard input, the embedded demo or a live cluster.
package source

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/inventory"
)

//go:embed demo.yaml
var demo []byte

// Demo returns the embedded cluster.
func Demo() (*inventory.Inventory, error) { return Dump([]string{"-"}, bytes.NewReader(demo)) }

// Dump reads a cluster from files and directories; "-" is stdin. Its objects get field defaults only.
func Dump(paths []string, stdin io.Reader) (*inventory.Inventory, error) {
	inv, err := Manifests(paths, stdin, "default")
	if err != nil {
		return nil, err
	}
	for obj := range inv.All() {
		admission.Default(obj)
		if created := obj.GetCreationTimestamp(); created.After(inv.Now) {
			inv.Now = created.UTC()
		}
	}
	return inv, nil
}

// Manifests reads objects that are not applied yet, as written, but for namespace where they name none.
func Manifests(paths []string, stdin io.Reader, namespace string) (*inventory.Inventory, error) {
	inv := &inventory.Inventory{}
	for _, path := range paths {
		if path == "-" {
			if err := read(inv, "stdin", stdin, namespace); err != nil {
				return nil, err
			}
			continue
		}
		err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			return read(inv, file, bytes.NewReader(data), namespace)
		})
		if err != nil {
			return nil, err
		}
	}
	return inv, nil
}

func read(inv *inventory.Inventory, file string, r io.Reader, namespace string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(r, 4096)
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && len(raw) > 0 {
			err = add(inv, file, raw, namespace)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
}

func add(inv *inventory.Inventory, file string, raw []byte, namespace string) error {
	var head struct {
		Kind  string
		Items []json.RawMessage
	}
	if err := json.Unmarshal(raw, &head); err != nil {
		return err
	}
	for _, item := range head.Items {
		if err := add(inv, file, item, namespace); err != nil {
			return err
		}
	}
	if head.Items != nil {
		return nil
	}
	var obj inventory.Object = &unstructured.Unstructured{}
	kind := inventory.KindNamed(head.Kind)
	if kind != nil {
		obj = kind.New()
	}
	if err := json.Unmarshal(raw, obj); err != nil {
		return err
	}
	if kind != nil && kind.Namespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(namespace)
	}
	inv.Add(obj, inventory.Origin{File: file})
	return nil
}
