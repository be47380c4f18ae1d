package script

import "strings"

// The marks of lua/frame.lua.
const (
	markReply  = '+'
	markError  = '!'
	markNotRun = '>'
	marks      = "+?!>"
)

// duplicate is the refusal that tells a caller that its earlier write is stored. It needs confirming as that write did.
const duplicate = "duplicate"

// deliver gives each call its part of the reply. Calls that succeeded get unconfirmed as their error.
func (s *Sender) deliver(f *frame, unconfirmed error) {
	if f.op == nil {
		c, weight := f.calls[0], 0
		for _, cmd := range c.reads {
			weight += replyWeight(cmd)
		}
		c.learn(weight)
		s.finish(c, "", unconfirmed)
		return
	}
	reply := readReply(f.request.script.Val(), f.lone)
	s.release(f, len(reply.rest)+len(reply.text))
	var attachment []any
	for i, c := range f.calls {
		if !c.joined {
			attachment = reply.next()
		}
		if reply.mark == markNotRun {
			s.postpone(f.calls[:i], f.calls[i:])
			return
		}
		c.learn(len(reply.text) + listWeight(attachment))
		switch {
		case reply.mark == markReply:
			if !c.joined {
				c.attachment = attachment
			}
			if !s.finish(c, reply.text, unconfirmed) && c.undo != nil {
				c.undo(reply.text, unconfirmed) // it had failed for its age, so nobody will use what it won
			}
		case reply.mark == markError:
			s.finish(c, "", f.located(scriptError(reply.text)))
		case unconfirmed != nil && (reply.text == duplicate || len(c.steps) > 0 && strings.HasSuffix(reply.text, " "+duplicate)):
			s.finish(c, "", unconfirmed)
		case len(c.steps) > 0:
			step, reason, _ := strings.Cut(reply.text, " ")
			s.finish(c, "", &StepRefusal{int(Int(step)), Refusal(reason)})
		default:
			s.finish(c, "", Refusal(reply.text))
		}
	}
}

// postpone queues again the calls for which those that ran left no budget.
func (s *Sender) postpone(ran, rest []*Call) {
	for _, c := range ran {
		c.learn(scriptBudget / len(ran))
	}
	for _, c := range rest {
		c.unsend()
	}
	s.requeue(rest)
}

// replyReader walks through the reply that lua/frame.lua describes.
type replyReader struct {
	rest     string
	attached []any
	index    int64

	mark byte // and text are the outcome of the current step
	text string
}

func readReply(reply any, lone bool) replyReader {
	r := replyReader{mark: markReply}
	if list, ok := reply.([]any); ok {
		reply, r.attached = list[0], list[1:]
	}
	if r.rest, _ = reply.(string); lone && r.rest != "" {
		r.mark, r.text, r.rest = r.rest[0], r.rest[1:], ""
	}
	return r
}

// next moves to the next step, and returns its attachment.
func (r *replyReader) next() (attachment []any) {
	if at := strings.IndexAny(r.rest, marks); at > 0 && Int(r.rest[:at]) == r.index {
		r.mark = r.rest[at]
		r.text, r.rest = cutSized(r.rest[at+1:])
	}
	if len(r.attached) > 1 && r.attached[0] == r.index {
		attachment, _ = r.attached[1].([]any)
		r.attached = r.attached[2:]
	}
	r.index++
	return attachment
}

// located makes an error of the frame's script name the file and line at fault.
func (f *frame) located(err error) error {
	if f.op != nil {
		if text := f.op.script().locate(err.Error()); text != err.Error() {
			return scriptError(text)
		}
	}
	return err
}
