// Package admission does to an object what an API server does on the way in: defaults, the admission plugins that
// bear on placement, and validation.
package admission
