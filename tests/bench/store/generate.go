// Package store holds the objects that the benchmark uses.
package store

//go:generate go tool rgen generate
