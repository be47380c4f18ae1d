// Package redlock holds the quorum lock of the benchmark, which needs servers of its own.
package redlock

//go:generate go tool rgen generate
