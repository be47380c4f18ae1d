package queue

import (
	"context"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

// The letters with which a message on a queue's channel of ends begins. See lua/lib/announce.lua.
const (
	jobEnd   = "j"
	batchEnd = "b"
)

// awaitEnd calls look until that is done or fails: at once, whenever the end of the subject is announced,
// and after notify.Fallback without one. A subject is jobEnd and an id, or batchEnd and a stored name.
func (e *engine) awaitEnd(ctx context.Context, subject string, look func() (done bool, err error)) error {
	client, bell := e.obj.Client, notify.NewSignal()
	all := core.Attach(client, func() *endListeners {
		return &endListeners{hub: client.Hub(), byChannel: map[string]*endListener{}}
	})
	defer all.listen(e.obj.Key+"/ends", subject, bell)()
	for {
		select {
		case <-bell: // this look covers it
		default:
		}
		if done, err := look(); done || err != nil {
			return err
		}
		if err := client.Sleep(ctx, bell, notify.Fallback); err != nil {
			return err
		}
	}
}

// endListeners has one listener for each queue at which callers of a client wait.
type endListeners struct {
	hub       *notify.Hub
	mu        sync.Mutex
	byChannel map[string]*endListener
}

func (all *endListeners) listen(channel, subject string, bell notify.Signal) (stop func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.byChannel[channel]
	if l == nil {
		l = &endListener{bells: map[string]map[notify.Signal]struct{}{}}
		all.byChannel[channel] = l
		all.hub.Listen(channel, l)
	}
	l.add(subject, bell)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if l.remove(subject, bell) {
			delete(all.byChannel, channel)
			all.hub.Forget(channel, l)
		}
	}
}

// endListener wakes only those who wait for what has ended, so that a crowd of waiters costs an end nothing.
type endListener struct {
	mu    sync.Mutex
	bells map[string]map[notify.Signal]struct{} // by subject
}

func (l *endListener) add(subject string, bell notify.Signal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bells[subject] == nil {
		l.bells[subject] = map[notify.Signal]struct{}{}
	}
	l.bells[subject][bell] = struct{}{}
}

// remove reports whether that was the last bell.
func (l *endListener) remove(subject string, bell notify.Signal) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.bells[subject], bell); len(l.bells[subject]) == 0 {
		delete(l.bells, subject)
	}
	return len(l.bells) == 0
}

// Message and Subscribed make an endListener a notify.Listener.
func (l *endListener) Message(payload string) {
	if payload == "" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name := range script.Unpack(payload[1:]) {
		for bell := range l.bells[payload[:1]+name] {
			bell.Notify()
		}
	}
}

func (l *endListener) Subscribed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, bells := range l.bells {
		for bell := range bells {
			bell.Notify()
		}
	}
}
