package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// changeTimeout bounds a change. What is left of a long one can be asked for again.
const changeTimeout = 25 * time.Second

// An outcome says what a change did.
type outcome struct {
	Text, Error string
}

// A question is asked before a change that cannot be undone.
type question struct {
	Title, Text, Button string
	Fields              url.Values // say what the answer covers
}

// A request is a form that was posted to the page of an instance.
type request struct {
	session *oncall.Session
	view    view
	form    url.Values
}

// A change is what one button does.
type change struct {
	families []model.Family

	// ask may add fields to the form. It is nil, or returns nil, if there is no need to ask.
	ask func(request, context.Context) (*question, error)
	do  func(request, context.Context) (string, error)
}

var changes = map[string]change{
	"pause":       {oncall.QueueFamilies, nil, request.pause},
	"resume":      {oncall.QueueFamilies, nil, request.resume},
	"run":         {oncall.QueueFamilies, nil, request.runNow},
	"abort":       {oncall.QueueFamilies, request.askAbort, request.abort},
	"abort-batch": {oncall.QueueFamilies, request.askAbortBatch, request.abortBatch},
	"requeue":     {oncall.QueueFamilies, request.askRequeue, request.requeue},
	"purge":       {oncall.QueueFamilies, request.askPurge, request.purge},
	"trigger":     {[]model.Family{model.Schedules}, nil, request.trigger},
	"unlock":      {[]model.Family{model.Locks}, request.askUnlock, request.unlock},
}

// serveChange answers with the page that the form was on, under a question or an outcome.
func (h *Handler) serveChange(w http.ResponseWriter, r *http.Request) {
	if !h.allowChanges {
		http.Error(w, "This dashboard only reads.", http.StatusForbidden)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, 4*maxTextSize)
	v, err := parseView(h.schema, r.URL.Query())
	err = errors.Join(err, r.ParseForm())
	c, known := changes[r.PostForm.Get("do")]
	if err != nil || !known || v.Target.Object == nil || !v.Target.Complete() || !slices.Contains(c.families, v.Target.Object.Variant.Family) {
		http.Error(w, "The form is not one of this dashboard's.", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
	defer cancel()
	req, result := request{h.session, v.Start(), r.PostForm}, new(outcome)
	var asked *question
	if c.ask != nil && !req.form.Has("confirmed") {
		asked, err = c.ask(req, ctx)
	}
	if asked == nil && err == nil {
		result.Text, err = c.do(req, ctx)
		h.pages.forget()
	}
	p := h.load(r.Context(), r.URL.Query())
	switch {
	case err != nil:
		p.Outcome, result.Error, p.status = result, sentence(err.Error()), http.StatusConflict
	case asked != nil:
		p.Question, asked.Fields = asked, req.form
	default:
		p.Outcome = result
	}
	p.write(w)
}

// id is escaped in the form, since a browser would change some of the bytes that an id can have.
func (r request) id() string {
	id, _ := url.QueryUnescape(r.form.Get("id")) // no message has the empty id
	return id
}

// onQueue does something to the queue that is shown, and words the outcome.
func (r request) onQueue(ctx context.Context, do func(oncall.QueueHandle) (string, error)) (string, error) {
	h, err := r.session.Queue(ctx, r.view.Target, r.view.Group)
	if err != nil {
		return "", err
	}
	text, err := do(h)
	if err != nil {
		return "", err
	}
	return text, nil
}

func (r request) pause(ctx context.Context) (string, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (string, error) {
		return "Paused " + h.String() + ". Handlers that are running will finish, and no other starts.", h.Pause(ctx)
	})
}

func (r request) resume(ctx context.Context) (string, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (string, error) { return "Resumed " + h.String() + ".", h.Resume(ctx) })
}

func (r request) runNow(ctx context.Context) (string, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (string, error) {
		return "The message " + phrase.Quote(r.id()) + " is due now.", h.RunNow(ctx, r.id())
	})
}

func (r request) askAbort(context.Context) (*question, error) {
	return &question{
		Title: "Abort " + phrase.Quote(r.id()) + "?", Button: "Abort",
		Text: "The message is removed and not tried again. If its handler is running, the handler's context ends.",
	}, nil
}

func (r request) abort(ctx context.Context) (string, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (string, error) {
		return "Aborted " + phrase.Quote(r.id()) + ".", h.Abort(ctx, r.id())
	})
}

func (r request) askAbortBatch(context.Context) (*question, error) {
	return &question{
		Title: "Abort the batch " + phrase.Quote(r.id()) + "?", Button: "Abort batch",
		Text: "Every member that has not ended is aborted, and not tried again.",
	}, nil
}

func (r request) abortBatch(ctx context.Context) (string, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (string, error) {
		return "Aborted the batch " + phrase.Quote(r.id()) + ".", h.AbortBatch(ctx, r.id())
	})
}

func (r request) trigger(ctx context.Context) (string, error) {
	id, err := r.session.Trigger(ctx, r.view.Target)
	if err != nil {
		return "", err
	}
	return "Offered the tick " + phrase.Quote(id) + ".", nil
}

// letters returns the dead letter that the form names by its id and its time of death, or else all
// that had died when the question was asked.
func (r request) letters(ctx context.Context) (*oncall.DeadLetters, error) {
	filter := oncall.DeadFilter{Group: r.view.Group}
	if millis, err := strconv.ParseInt(r.form.Get("died"), 10, 64); err == nil {
		filter.Until = time.UnixMilli(millis)
	} else if r.form.Has("confirmed") || r.form.Has("id") {
		return nil, errors.New("the form does not say which dead letters it means")
	}
	if r.form.Has("id") {
		filter.IDs, filter.Exact = []string{r.id()}, true
	}
	letters, err := r.session.DeadLetters(ctx, r.view.Target, filter)
	if err == nil {
		r.form.Set("died", strconv.FormatInt(letters.Until.UnixMilli(), 10))
	}
	return letters, err
}

func (r request) askRequeue(ctx context.Context) (*question, error) {
	letters, err := r.letters(ctx)
	if err != nil || r.form.Has("id") || letters.Count == 0 {
		return nil, err
	}
	return &question{
		Title: "Deliver " + oncall.Counted(letters.Count, "dead letters") + " again?", Button: "Requeue all",
		Text: "They go to the end of " + letters.Label + ", with no attempts counted. Letters that die from now on are left alone.",
	}, nil
}

func (r request) requeue(ctx context.Context) (string, error) {
	letters, err := r.letters(ctx)
	if err != nil {
		return "", err
	}
	n, err := letters.Requeue(ctx, nil)
	return "Requeued " + oncall.Counted(n, "dead letters") + ".", unfinished(ctx, err)
}

func (r request) askPurge(ctx context.Context) (*question, error) {
	letters, err := r.letters(ctx)
	if err != nil || letters.Count == 0 {
		return nil, err
	}
	what := oncall.Counted(letters.Count, "dead letters")
	if r.form.Has("id") {
		what = "the dead letter " + phrase.Quote(r.id())
	}
	return &question{
		Title: "Delete " + what + " for good?", Button: "Delete",
		Text: "What is deleted from " + letters.Label + " cannot be brought back. Letters that die from now on are left alone.",
	}, nil
}

func (r request) purge(ctx context.Context) (string, error) {
	letters, err := r.letters(ctx)
	if err != nil {
		return "", err
	}
	n, err := letters.Purge(ctx, nil)
	return "Deleted " + oncall.Counted(n, "dead letters") + ".", unfinished(ctx, err)
}

func unfinished(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("it stopped after %v, so ask again for the rest", changeTimeout)
	}
	return err
}

func (r request) askUnlock(ctx context.Context) (*question, error) {
	row, err := r.session.Instance(ctx, r.view.Target, oncall.Page{})
	if err != nil || len(row.Lock.Holders) == 0 {
		return nil, err
	}
	r.form["hold"] = row.Lock.Fingerprints()
	return &question{
		Title: "Force " + row.Target.String() + " open?", Button: "Force unlock",
		Text: "It has " + oncall.Counted(row.Lock.Holds, "holds") + ", the oldest by " + row.Lock.Holders[0].Name() +
			". The old holder may still be at work when the next one starts.",
	}, nil
}

func (r request) unlock(ctx context.Context) (string, error) {
	was, err := r.session.Unlock(ctx, r.view.Target, r.form["hold"])
	switch {
	case err != nil:
		return "", err
	case was == nil:
		return r.view.Target.String() + " is not held.", nil
	}
	return "Unlocked " + r.view.Target.String() + ". The old holder " + was.HolderLearns() + ".", nil
}
