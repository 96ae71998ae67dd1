// Package fact has what Berth's statements are made of: a stable code, numbers and names, and caveats.
//
// A sentence is made from a fact, and is only ever shown. Code decides by the fact.
package fact

// Code names a kind of blocker, cause, fix, finding or caveat. Scripts rely on it, so it never changes.
// docs/json.md lists them all.
type Code string

// Data is a fact's numbers and names. Quantities are in cores, bytes and seconds.
type Data map[string]any
