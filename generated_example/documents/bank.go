package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
)

// bank is the server that takes the money. It lives in the demo's own process, so it outlasts the workers.
type bank struct {
	mu                sync.Mutex
	charged, refunded map[string]int // requests, by key

	// charging is called once a charge has been booked, before it is answered.
	charging func(key string)
}

func (b *bank) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if key := r.FormValue("key"); r.URL.Path == "/charge" {
		b.charged[key]++
		b.charging(key)
	} else if b.charged[key] > 0 {
		b.refunded[key]++
	}
}

// bankClient is the URL of a bank.
type bankClient string

func (c bankClient) Charge(ctx context.Context, key string) error { return c.post(ctx, "/charge", key) }
func (c bankClient) Refund(ctx context.Context, key string) error { return c.post(ctx, "/refund", key) }

func (c bankClient) post(ctx context.Context, path, key string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(c)+path+"?key="+key, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the bank answered %s", response.Status)
	}
	_ = response.Body.Close() // it is empty
	return err
}
