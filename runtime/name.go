package runtime

import (
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/canon"
)

// Name identifies an object in Redis. Generated code fills it in from the schema.
type Name struct {
	Object string  // the name in the schema
	Slot   string  // objects with the same slot share a cluster slot
	SlotBy string  // the param whose value joins Slot in choosing the cluster slot
	Params []Param // in any order

	// Partitions, unless it is zero, spreads the object over so many cluster slots. With SlotBy, all of the
	// object is in the one that the param chooses.
	Partitions int
}

// Param is one parameter of a Name.
type Param = core.Param

// ParamOf returns a parameter. If the value cannot be part of a key, the object's calls say so.
func ParamOf[T any](name string, value T) Param {
	text, err := canon.Key(value)
	return core.NewParam(name, text, err)
}
