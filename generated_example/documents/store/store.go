// Package store holds the document service's Redis objects, as generated from rgen.yaml.
package store

import _ "embed"

//go:generate go tool rgen generate

// Schema is rgen.yaml, for the dashboard.
//
//go:embed rgen.yaml
var Schema []byte
