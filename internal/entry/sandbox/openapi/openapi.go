// Package openapi describes kinds as far as kubectl and Helm read it: for explain, for merging lists, and to learn that
// the server validates fields. It goes by the Go types, so it knows no enums and no required fields.
package openapi

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is a kind to describe.
type Resource struct {
	Kind schema.GroupVersionKind
	// Path is that of one object.
	Path       string
	PatchTypes []string
	// GoType describes a built-in kind, and Schema a custom one. With neither, any field goes.
	GoType reflect.Type
	Schema map[string]any
}

type object = map[string]any

const kindExtension = "x-kubernetes-group-version-kind"

// V3 returns the document of one group and version.
func V3(version string, resources []Resource) map[string]any {
	d, paths := definer{prefix: "#/components/schemas/", v3: true, definitions: map[string]object{}}, object{}
	for _, r := range resources {
		d.defineKind(r)
		content := object{}
		for _, patchType := range r.PatchTypes {
			content[patchType] = object{"schema": object{"type": "object"}}
		}
		patch := operation(r, object{"name": "fieldValidation", "in": "query", "schema": object{"type": "string"}})
		patch["requestBody"] = object{"content": content}
		paths[r.Path] = object{"patch": patch}
	}
	return object{"openapi": "3.0.0", "info": info(version), "paths": paths, "components": object{"schemas": d.definitions}}
}

// V2 returns the document of all built-in kinds, by which kubectl checks a List.
func V2(version string, resources []Resource) map[string]any {
	d, paths := definer{prefix: "#/definitions/", definitions: map[string]object{}}, object{}
	for _, r := range resources {
		if r.GoType != nil {
			d.defineKind(r)
		}
		paths[r.Path] = object{"patch": operation(r, object{"name": "fieldValidation", "in": "query", "type": "string"})}
	}
	return object{"swagger": "2.0", "info": info(version), "paths": paths, "definitions": d.definitions}
}

// Protobuf encodes the result of [V2].
func Protobuf(document map[string]any) ([]byte, error) {
	text, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	parsed, err := openapiv2.ParseDocument(text)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(parsed)
}

func info(version string) object { return object{"title": "Kubernetes", "version": version} }

func kindOf(r Resource) object {
	return object{"group": r.Kind.Group, "version": r.Kind.Version, "kind": r.Kind.Kind}
}

func operation(r Resource, parameters ...object) object {
	return object{kindExtension: kindOf(r), "parameters": parameters, "responses": object{"200": object{"description": "OK"}}}
}

type definer struct {
	prefix      string
	v3          bool
	definitions map[string]object
}

func (d *definer) defineKind(r Resource) {
	name := r.Kind.Group + "." + r.Kind.Version + "." + r.Kind.Kind
	if r.GoType != nil {
		name = d.define(r.GoType)
	} else {
		d.definitions[name] = object{"type": "object"}
		maps.Copy(d.definitions[name], r.Schema)
	}
	d.definitions[name][kindExtension] = []object{kindOf(r)}
}

func (d *definer) define(t reflect.Type) (name string) {
	zero := reflect.New(t).Interface()
	name = t.String()
	if named, is := zero.(interface{ OpenAPIModelName() string }); is {
		name = named.OpenAPIModelName()
	}
	if d.definitions[name] != nil {
		return name
	}
	definition := object{"type": "object"}
	d.definitions[name] = definition
	if scalar, is := zero.(interface{ OpenAPISchemaType() []string }); is {
		definition["type"] = scalar.OpenAPISchemaType()[0]
		if formatted, is := zero.(interface{ OpenAPISchemaFormat() string }); is && formatted.OpenAPISchemaFormat() != "" {
			definition["format"] = formatted.OpenAPISchemaFormat()
		}
		return name
	}
	d.document(definition, t, "")
	properties := object{}
	if d.addFields(properties, t); len(properties) > 0 {
		definition["properties"] = properties
	}
	return name
}

// document leaves V2 bare, which nobody reads and which is slow to encode.
func (d *definer) document(schema object, t reflect.Type, field string) {
	if documented, is := reflect.New(t).Interface().(interface{ SwaggerDoc() map[string]string }); is && d.v3 {
		schema["description"] = documented.SwaggerDoc()[field]
	}
}

func (d *definer) addFields(properties object, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			d.addFields(properties, field.Type)
		}
		if name == "" || name == "-" {
			continue
		}
		property := d.schemaOf(field.Type)
		if property["$ref"] != nil && d.v3 { // where a reference may have no siblings
			property = object{"allOf": []object{property}}
		}
		d.document(property, t, name)
		for tag, extension := range map[string]string{"patchStrategy": "x-kubernetes-patch-strategy", "patchMergeKey": "x-kubernetes-patch-merge-key"} {
			if value := field.Tag.Get(tag); value != "" {
				property[extension] = value
			}
		}
		properties[name] = property
	}
}

func (d *definer) schemaOf(t reflect.Type) object {
	switch t.Kind() {
	case reflect.Pointer:
		return d.schemaOf(t.Elem())
	case reflect.Struct:
		return object{"$ref": d.prefix + d.define(t)}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": d.schemaOf(t.Elem())}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return object{"type": "string", "format": "byte"}
		}
		return object{"type": "array", "items": d.schemaOf(t.Elem())}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int32, reflect.Int64:
		return object{"type": "integer", "format": t.Kind().String()}
	}
	return object{"type": "string"}
}
