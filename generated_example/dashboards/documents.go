package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rgen/rgen/generated_example/documents/service"
	"github.com/rgen/rgen/generated_example/documents/store"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

type obligingBank struct{}

func (obligingBank) Charge(context.Context, string) error { return nil }
func (obligingBank) Refund(context.Context, string) error { return nil }

// runDocuments starts runs as fast as their users' limits allow. Most are approved, some are rejected, and some wait.
func runDocuments(ctx context.Context, redis *embedded.Server) error {
	s, err := store.New(redis.Client())
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	return together(ctx, service.Service{Store: s, Bank: obligingBank{}}.Worker().Run, every(time.Second, func(ctx context.Context, round int) error {
		user := fmt.Sprint("user-", round%3)
		if allowed, err := s.Uploads.Allow(ctx, user); err != nil || !allowed.OK {
			return err
		}
		id, err := s.Document.Start(ctx, store.Upload{User: user, Text: "a short text to read"})
		if err != nil || round%10 == 0 {
			return err
		}
		return except(s.Document.Approval.Send(ctx, id, round%10 != 5), queue.ErrNotFound) // somebody has aborted it
	}))
}
