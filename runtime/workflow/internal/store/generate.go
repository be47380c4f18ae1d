// Package store has the workflows of the tests and the example.
package store

//go:generate go tool rgen generate
