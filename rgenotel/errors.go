package rgenotel

import (
	"context"
	"errors"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

// An errorType stands for an error, whose text would name a key and so its params.
type errorType struct {
	err      error
	name     string
	expected bool // the call did its job, and its span is not marked as failed
}

// errorTypes has the more telling error first where one can match several.
var errorTypes = []errorType{
	{runtime.ErrNotReplicated, "not_replicated", false},
	{runtime.ErrOutcomeUnknown, "outcome_unknown", false},
	{runtime.ErrUnavailable, "unavailable", false},
	{runtime.ErrEviction, "eviction", false},
	{runtime.ErrClosed, "closed", false},
	{runtime.ErrCrossSlot, "cross_slot", false},
	{runtime.ErrTooLarge, "too_large", false},
	{codec.ErrDecode, "decode", false},
	{lock.ErrBusy, "busy", true},
	{lock.ErrLost, "lost", false},
	{lock.ErrNotHeld, "not_held", false},
	{lock.ErrAlreadyHeld, "already_held", false},
	{lock.ErrExpired, "expired", false},
	{limit.ErrLimited, "limited", true},
	{queue.ErrLost, "lost", false},
	{queue.ErrAborted, "aborted", true},
	{queue.ErrSettled, "settled", false},
	{queue.ErrNoGroup, "no_group", false},
	{queue.ErrDead, "dead", true},
	{queue.ErrNoResult, "no_result", true},
	{queue.ErrSealed, "sealed", false},
	{queue.ErrDuplicate, "duplicate", true},
	{queue.ErrFull, "full", true},
	{queue.ErrNotFound, "not_found", true},
	{collection.ErrNotFound, "not_found", true},
	{collection.ErrExists, "exists", true},
	{collection.ErrChanged, "changed", true},
	{collection.ErrBelowMin, "below_min", true},
	{collection.ErrAboveMax, "above_max", true},
	{collection.ErrOverflow, "overflow", false},
	{collection.ErrOutOfRange, "out_of_range", false},
	{context.DeadlineExceeded, "timeout", false},
	{context.Canceled, "canceled", true},
}

func typeOf(err error) errorType {
	for _, known := range errorTypes {
		if errors.Is(err, known.err) {
			return known
		}
	}
	return errorType{name: "_OTHER"} // as OpenTelemetry's conventions spell it
}
