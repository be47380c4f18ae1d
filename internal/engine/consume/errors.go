package consume

import (
	"errors"
	"fmt"
	"time"
)

// ErrSettled is exported and documented by package queue.
var ErrSettled = errors.New("the delivery is settled already")

// Mark is a cause that says what is to become of its message.
type Mark struct {
	Cause        error
	Delay        time.Duration
	Dead, Snooze bool
}

func (m *Mark) Error() string { return reasonOf(m.Cause) }
func (m *Mark) Unwrap() error { return m.Cause }

// markOf returns the mark on a cause, or nil.
func markOf(cause error) *Mark {
	defer func() { _ = recover() }() // a handler's error may be a nil pointer, whose Unwrap panics
	mark, _ := errors.AsType[*Mark](cause)
	return mark
}

func isSnooze(err error) bool {
	mark := markOf(err)
	return mark != nil && mark.Snooze
}

// reasonOf returns the text of a cause, even of one whose Error method panics.
func reasonOf(cause error) string {
	if cause == nil {
		return "no reason given"
	}
	return fmt.Sprint(cause)
}

// Marked reports whether a cause says what is to become of its message.
func Marked(cause error) bool { return markOf(cause) != nil }
