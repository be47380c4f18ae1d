package model

import "slices"

// A Kind is one section of objects in a schema.
type Kind struct {
	Section string // "rw_locks"
	Suffix  string // ends the name of a generated wrapper type
	Doc     string
	Options []*Option
	Spreads bool // one object can be spread over partitions

	// Variants are tried in order. The last has no condition.
	Variants []*Variant

	// Namespace, if set, is shared by kinds whose objects are found by name alone.
	Namespace string
}

// A Family is the kinds that tools show and treat alike.
type Family string

// The families.
const (
	Locks       Family = "lock"
	Latches     Family = "latch"
	Limiters    Family = "rate limiter"
	Collections Family = "collection"
	Queues      Family = "queue"
	Broadcasts  Family = "broadcast topic"
	Schedules   Family = "schedule"
	Workflows   Family = "workflow"
)

// A Variant is one runtime handle that an object of some kind can become.
// Generated code builds it as
//
//	Package.Constructor[key, value, score or result](client, name, Before, Config{...})
type Variant struct {
	Noun                                 string // "read-write lock"
	Package, Handle, Constructor, Config string // Package is below runtime/
	Family                               Family
	Key                                  string // the kind, as Redis keys spell it
	Before                               string // an option that is passed as an argument

	Calls   []Call // what a wrapper offers besides Of
	Defined bool   // New makes the handle once, and Package.Of binds its params
	Quorum  bool   // New insists on runtime.Quorum

	// The option When selects the variant: by being set to Equals, or, if that
	// is nil, by being set at all.
	When   string
	Equals any

	Needs, Refuses []string
	Why            string // follows "a Noun", and explains Refuses
}

// A Call is a method of a handle that its wrapper repeats with the object's params.
type Call struct {
	Name   string
	Result string // a type in the handle's package, perhaps with a star; empty for only an error
	Runs   bool   // it takes a function
	Doc    string // follows the name
}

// Option returns the kind's option of that name, or nil.
func (k *Kind) Option(name string) *Option {
	i := slices.IndexFunc(k.Options, func(o *Option) bool { return o.Name == name })
	if i < 0 {
		return nil
	}
	return k.Options[i]
}
