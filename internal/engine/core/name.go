package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// Param is a parameter's name and canonical text, or the reason why it has none.
type Param struct {
	param keyspace.Param
	err   error
}

// NewParam returns a param.
func NewParam(name, text string, err error) Param {
	return Param{param: keyspace.Param{Name: name, Value: text}, err: err}
}

// ParamName returns the name of a param.
func ParamName(p Param) string { return p.param.Name }

// Name has the fields of runtime.Name, which converts to it.
type Name struct {
	Object string
	Slot   string
	SlotBy string
	Params []Param

	Partitions int
}

// Resolve returns the name as keys spell it.
func (n Name) Resolve() (keyspace.Name, error) {
	name := keyspace.Name{Object: n.Object, Slot: n.Slot, SlotBy: n.SlotBy, Partitions: n.Partitions, Params: make([]keyspace.Param, len(n.Params))}
	for i, p := range n.Params {
		if p.err != nil {
			return name, fmt.Errorf("param %s: %w", p.param.Name, p.err)
		}
		name.Params[i] = p.param
	}
	if n.Object == "" {
		return name, errors.New("the object has no name")
	}
	if n.Partitions != 0 && (n.Partitions < keyspace.MinPartitions || n.Partitions > keyspace.MaxPartitions) {
		return name, fmt.Errorf("an object has %d to %d partitions, not %d", keyspace.MinPartitions, keyspace.MaxPartitions, n.Partitions)
	}
	if n.SlotBy != "" && !slices.ContainsFunc(name.Params, func(p keyspace.Param) bool { return p.Name == n.SlotBy }) {
		return name, fmt.Errorf("its slot depends on the param %q, which is missing", n.SlotBy)
	}
	return name, nil
}
