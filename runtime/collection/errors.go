package collection

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime/codec"
)

// The reasons why a write is refused. It has then changed nothing. Test for them with errors.Is.
var (
	// ErrBelowMin means that the sum of an Add would be less than its Min.
	ErrBelowMin = errors.New("the sum would be below the minimum")

	// ErrAboveMax means that the sum of an Add would be more than its Max.
	ErrAboveMax = errors.New("the sum would be above the maximum")

	// ErrOverflow means that the sum of an Add would not fit its Go type.
	ErrOverflow = errors.New("the sum would not fit its type")

	// ErrOutOfRange means that a list has no such index, or that an offset or a point cannot exist.
	ErrOutOfRange = errors.New("out of range")

	// ErrExists refuses a commit with a step that needs an entry or a member to be absent.
	ErrExists = errors.New("it exists already")

	// ErrNotFound refuses a commit with a step that needs an entry or a member to be present.
	ErrNotFound = errors.New("it does not exist")

	// ErrChanged refuses a commit whose CompareAndSwap finds another value, or none. It also ends the
	// reading of a list whose elements have moved between two pages.
	ErrChanged = errors.New("it does not have the expected value")
)

// refusal returns the first word of a script's refusal and the rest, or nothing for another error.
func refusal(err error) (reason, detail string) {
	text, _ := core.Refused(err)
	reason, detail, _ = strings.Cut(string(text), " ")
	return reason, detail
}

func explain(r script.Refusal) error {
	switch reason, detail := refusal(r); reason {
	case "exists":
		return ErrExists
	case "absent":
		return ErrNotFound
	case "below":
		return fmt.Errorf("%w (the value is %s)", ErrBelowMin, detail)
	case "above":
		return fmt.Errorf("%w (the value is %s)", ErrAboveMax, detail)
	case "overflow":
		return fmt.Errorf("%w (the value is %q)", ErrOverflow, detail)
	case "garbled":
		return fmt.Errorf("%w: %q is not a number of this type", codec.ErrDecode, detail)
	case "shifted":
		return fmt.Errorf("the list has shifted between two pages: %w", ErrChanged)
	case "range":
		return fmt.Errorf("index %w (the length is %s)", ErrOutOfRange, detail)
	}
	return r
}

// explained returns err, with a refusal turned into one of this package's errors.
func explained(err error) error {
	if r, refused := core.Refused(err); refused {
		return explain(r)
	}
	return err
}
