package script

import (
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// A call's weight stands for its request, its work and its reply together, in bytes.
const (
	argumentWeight = 256
	keyWeight      = 132 // keeps a batch under 3,999 arguments, which some services refuse
	itemWeight     = 32  // of each item of a reply
	scriptBudget   = 1 << 20

	// Redis answers a plain read however large it is, so few go together until one has come back.
	unknownReadWeight = 64 << 10
)

// sizeClass keeps calls from waiting behind much larger ones.
type sizeClass int

const (
	small sizeClass = iota
	medium
	large
	sizeClasses
)

func classOf(weight int) sizeClass {
	switch {
	case weight <= 8<<10:
		return small
	case weight <= 256<<10:
		return medium
	}
	return large
}

// weight returns the call's estimated weight, and the share of a batch that it takes.
func (c *Call) weight() (weight, share int) {
	usual := int(c.usual.Load())
	weight = c.size + max(c.expected, (usual-1)<<10)
	if usual == 0 && c.reads != nil {
		return weight, max(weight, unknownReadWeight)
	}
	return weight, weight
}

func (c *Call) class() sizeClass {
	weight, _ := c.weight()
	return classOf(weight)
}

func (c *Call) requestWeight() int {
	weight := c.step.weight()
	for _, step := range c.steps {
		weight += step.weight()
	}
	for _, cmd := range c.reads {
		weight += Step{Args: cmd.Args()}.weight()
	}
	return weight
}

func (s Step) weight() int {
	weight := argumentWeight*len(s.Args) + keyWeight*(len(s.Keys)+1)
	for _, key := range s.Keys {
		weight += len(key)
	}
	for _, arg := range s.Args {
		weight += textWeight(arg)
	}
	return weight
}

func textWeight(value any) int {
	switch value := value.(type) {
	case string:
		return len(value)
	case []byte:
		return len(value)
	case redis.Z:
		return textWeight(value.Member)
	case []any:
		return listWeight(value)
	}
	return 0
}

func listWeight[T any](items []T) (weight int) {
	for _, item := range items {
		weight += itemWeight + textWeight(item)
	}
	return weight
}

// replyWeight covers the kinds of read whose replies can be large.
func replyWeight(cmd redis.Cmder) int {
	switch cmd := cmd.(type) {
	case *redis.StringCmd:
		return len(cmd.Val())
	case *redis.Cmd:
		return textWeight(cmd.Val())
	case *redis.SliceCmd:
		return listWeight(cmd.Val())
	case *redis.StringSliceCmd:
		return listWeight(cmd.Val())
	case *redis.ZSliceCmd:
		return listWeight(cmd.Val())
	case *redis.ScanCmd:
		page, _ := cmd.Val()
		return listWeight(page)
	}
	return 0
}

// experience remembers what the work and the reply of each operation on each object have weighed, in
// KiB plus one. Two that share an entry are at worst sent in the wrong class.
type experience [1024]atomic.Uint32

var experienceSeed = maphash.MakeSeed()

func (e *experience) of(c *Call) *atomic.Uint32 {
	var name string
	if c.step.Op != nil {
		name = c.step.Op.name
	} else {
		name = c.reads[0].Name()
	}
	object, _, _ := strings.Cut(c.step.Keys[0], "=") // all instances count as one
	return &e[(31*maphash.String(experienceSeed, name)+maphash.String(experienceSeed, object))%uint64(len(e))]
}

// learn takes a heavy call to heart at once, and forgets it by halves.
func (c *Call) learn(weight int) {
	old := c.usual.Load()
	if now := max(uint32(weight>>10)+1, old/2); now != old {
		c.usual.Store(now)
	}
}
