package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// changeTimeout bounds a change. What is left of a long one can be asked for again.
const changeTimeout = 25 * time.Second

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
	do  func(request, context.Context) (outcome, error)
}

var changes = map[string]change{
	"pause":       {oncall.QueueFamilies, nil, request.pause},
	"resume":      {oncall.QueueFamilies, nil, request.resume},
	"run":         {oncall.QueueFamilies, nil, request.runNow},
	"abort":       {oncall.QueueFamilies, request.askAbort, request.abort},
	"abort-batch": {oncall.QueueFamilies, request.askAbortBatch, request.abortBatch},
	"requeue":     {oncall.QueueFamilies, request.askRequeue, request.requeue},
	"purge":       {oncall.QueueFamilies, request.askPurge, request.purge},
	"signal":      {[]model.Family{model.Workflows}, nil, request.signal},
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
	// A browser drops its first request at a second click, which then wants that request's outcome.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), changeTimeout)
	defer cancel()
	req, sent := request{h.session, v.Start(), r.PostForm}, r.URL.RawQuery+" "+r.PostForm.Encode()
	var asked *question
	if c.ask != nil && !req.form.Has("confirmed") {
		asked, err = c.ask(req, ctx)
	}
	var result outcome
	switch {
	case err != nil:
		result = failed(err)
	case asked != nil:
		asked.Fields = req.form
	case req.form.Has("once"):
		result = h.outcomes.once(sent, func() outcome { return h.apply(ctx, c, req) })
	default:
		result = h.apply(ctx, c, req)
	}
	p := h.load(r.Context(), r.URL.Query())
	if p.Question = asked; asked == nil {
		result.At = cmp.Or(result.At, time.Now())
		p.Outcome, p.status = &result, max(p.status, result.status())
	}
	p.write(w)
}

func (h *Handler) apply(ctx context.Context, c change, r request) outcome {
	defer h.pages.forget()
	result, err := c.do(r, ctx)
	if err != nil {
		before := result.Text // some letters of many may have been handled
		result = failed(err)
		result.Text = strings.TrimSpace(before + " " + result.Text)
	}
	result.At = time.Now()
	return result
}

// id is escaped in the form, since a browser would change some of the bytes that an id can have.
func (r request) id() string {
	id, _ := url.QueryUnescape(r.form.Get("id")) // no message has the empty id
	return id
}

// onQueue does something to the queue that is shown, and words the outcome.
func (r request) onQueue(ctx context.Context, do func(oncall.QueueHandle) (outcome, error)) (outcome, error) {
	h, err := r.session.Queue(ctx, r.view.Target, r.view.Group)
	if err != nil {
		return outcome{}, err
	}
	result, err := do(h.ForRun(r.form.Get("run")))
	if err != nil {
		return outcome{}, err
	}
	return result, nil
}

func (r request) pause(ctx context.Context) (outcome, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (outcome, error) {
		result := done("Paused %s. Handlers that are running will finish, and no other starts.", h)
		result.While = "#paused"
		return result, h.Pause(ctx)
	})
}

func (r request) resume(ctx context.Context) (outcome, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (outcome, error) {
		result := done("Resumed %s.", h)
		result.While = "main:not(:has(#paused))"
		return result, h.Resume(ctx)
	})
}

func (r request) runNow(ctx context.Context) (outcome, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (outcome, error) {
		return done("The message %s is due now.", phrase.Quote(r.id())), h.RunNow(ctx, r.id())
	})
}

func (r request) askAbort(context.Context) (*question, error) {
	text := "The message is removed and not tried again. If its handler is running, the handler's context ends."
	if r.view.Target.Object.Variant.Family == model.Workflows {
		text = "The run's steps and jobs are ended. A worker then runs its compensations."
	}
	return &question{Title: "Abort " + phrase.Quote(r.id()) + "?", Button: "Abort", Text: text}, nil
}

func (r request) abort(ctx context.Context) (outcome, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (outcome, error) {
		return done("Aborted %s.", phrase.Quote(r.id())), h.Abort(ctx, r.id())
	})
}

func (r request) askAbortBatch(context.Context) (*question, error) {
	return &question{
		Title: "Abort the batch " + phrase.Quote(r.id()) + "?", Button: "Abort batch",
		Text: "Every member that has not ended is aborted, and not tried again.",
	}, nil
}

func (r request) abortBatch(ctx context.Context) (outcome, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (outcome, error) {
		return done("Aborted the batch %s.", phrase.Quote(r.id())), h.AbortBatch(ctx, r.id())
	})
}

func (r request) trigger(ctx context.Context) (outcome, error) {
	id, err := r.session.Trigger(ctx, r.view.Target)
	if err != nil {
		return outcome{}, err
	}
	result := done("Offered the tick %s.", phrase.Quote(id))
	result.Link = r.view.Message(id).URL()
	return result, nil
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

func (r request) requeue(ctx context.Context) (outcome, error) {
	letters, err := r.letters(ctx)
	if err != nil {
		return outcome{}, err
	}
	n, err := letters.Requeue(ctx, nil)
	return r.handled(ctx, "Requeued", n, err)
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
	text := "What is deleted from " + letters.Label + " cannot be brought back. Letters that die from now on are left alone."
	if r.view.Target.Object.Variant.Family == model.Workflows {
		text = "A run stays if one of its compensations has not run. " + text
	}
	return &question{Title: "Delete " + what + " for good?", Button: "Delete", Text: text}, nil
}

func (r request) purge(ctx context.Context) (outcome, error) {
	letters, err := r.letters(ctx)
	if err != nil {
		return outcome{}, err
	}
	n, err := letters.Purge(ctx, nil)
	return r.handled(ctx, "Deleted", n, err)
}

// handled words what has become of n dead letters.
func (r request) handled(ctx context.Context, verb string, n int, err error) (outcome, error) {
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it stopped after %v, so ask again for the rest", changeTimeout)
	}
	switch one := r.form.Has("id"); {
	case n == 0 && err != nil:
		return outcome{}, err
	case n == 0 && one:
		return needless("The dead letter %s had gone already, so nothing was done.", phrase.Quote(r.id())), nil
	case n == 0:
		return needless("The dead letters had gone already, so nothing was done."), nil
	case one:
		return done("%s the dead letter %s.", verb, phrase.Quote(r.id())), err
	}
	return done("%s %s.", verb, oncall.Counted(n, "dead letters")), err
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

func (r request) unlock(ctx context.Context) (outcome, error) {
	was, err := r.session.Unlock(ctx, r.view.Target, r.form["hold"])
	switch {
	case err != nil:
		return outcome{}, err
	case was == nil:
		return needless("%s was free already, so nothing was done.", r.view.Target), nil
	}
	return done("Unlocked %s. The old holder %s.", r.view.Target, was.HolderLearns()), nil
}
