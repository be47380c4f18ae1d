package queue

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var errUndeclared = errors.New("nothing is declared under that name")

// Declarable is a Queue, a Delayed or a Topic.
type Declarable interface{ core() *engine }

// Declare lets Resolve find an object by its name, with any params.
func Declare(c *runtime.Client, object Declarable) {
	declare(c, declaration{engine: object.core(), anyParams: true})
}

// DeclareParams is Declare for an object whose params have just these names. Generated code calls
// it for each one.
func DeclareParams(c *runtime.Client, object Declarable, params ...string) {
	declare(c, declaration{engine: object.core(), params: slices.Sorted(slices.Values(params))})
}

// declaration is what the schema says of an object. It is zero for one that the schema lacks.
type declaration struct {
	engine    *engine
	params    []string
	anyParams bool
}

// declarations are those of one client, by the object's name.
type declarations struct{ sync.Map }

func declarationsOf(c *runtime.Client) *declarations {
	return core.Attach((*core.Client)(c), func() *declarations { return new(declarations) })
}

func declare(c *runtime.Client, d declaration) { declarationsOf(c).Store(d.engine.name.Object, d) }

func declarationOf(c *runtime.Client, object string) declaration {
	found, _ := declarationsOf(c).Load(object)
	d, _ := found.(declaration)
	return d
}

// check returns the reason why the schema has no instance with these params.
func (d declaration) check(params []keyspace.Param) error {
	if d.engine == nil {
		return errUndeclared
	}
	var names []string
	for _, p := range params {
		names = append(names, p.Name)
	}
	switch slices.Sort(names); {
	case d.anyParams || slices.Equal(names, d.params):
		return nil
	case len(d.params) == 0:
		return fmt.Errorf("%s has no params, but was given %q", d.engine.name.Object, names)
	}
	return fmt.Errorf("%s has the params %q, but was given %q", d.engine.name.Object, d.params, names)
}
