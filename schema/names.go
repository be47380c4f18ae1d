package schema

import (
	"go/token"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A namer derives Go names. It maps each initialism, in lower case, to its
// spelling.
type namer map[string]string

const usualInitialisms = `ACL API ASCII CPU CSS CSV DB DNS EOF GUID HTML HTTP HTTPS ID IP JSON JWT
	QPS RAM RPC SLA SMS SMTP SQL SSH TCP TLS TTL UDP UI UID URI URL UTF8 UUID VM XML XSRF XSS`

func newNamer() namer {
	n := namer{}
	for word := range strings.FieldsSeq(usualInitialisms) {
		n.add(word)
	}
	return n
}

// add takes a word that starts with a capital, such as OAuth, as it is spelled.
func (n namer) add(word string) {
	if !token.IsExported(word) {
		word = strings.ToUpper(word)
	}
	n[strings.ToLower(word)] = word
}

// words splits a name at punctuation, and where a capital follows anything else.
func words(name string) []string {
	var all []string
	for part := range strings.FieldsFuncSeq(norm.NFC.String(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		start, afterCapital := 0, true
		for i, r := range part {
			if unicode.IsUpper(r) && !afterCapital {
				all, start = append(all, part[start:i]), i
			}
			afterCapital = unicode.IsUpper(r)
		}
		all = append(all, part[start:])
	}
	return all
}

func (n namer) title(words []string) string {
	var b strings.Builder
	for _, word := range words {
		lower := strings.ToLower(word)
		if spelled, ok := n[lower]; ok {
			b.WriteString(spelled)
		} else if spelled, ok := n[strings.TrimSuffix(lower, "s")]; ok {
			b.WriteString(spelled + "s")
		} else {
			first, size := utf8.DecodeRuneInString(word)
			b.WriteString(string(unicode.ToUpper(first)) + word[size:])
		}
	}
	return b.String()
}

// exported returns name as an exported identifier, or "" if it has no letter
// or digit. A name that is one already, without underscores, stays as it is.
func (n namer) exported(name string) string {
	if token.IsIdentifier(name) && token.IsExported(name) && !strings.Contains(name, "_") {
		return name
	}
	name = n.title(words(name))
	if name != "" && !token.IsExported(name) {
		return "X" + name // it starts with a digit, or with a letter that has no capital
	}
	return name
}

// unexported returns name in lower camel case.
func (n namer) unexported(name string) string {
	all := words(name)
	if len(all) == 0 {
		return "param"
	}
	if first, _ := utf8.DecodeRuneInString(all[0]); unicode.IsDigit(first) {
		return "param" + n.title(all)
	}
	return strings.ToLower(all[0]) + n.title(all[1:])
}

// goName returns the Go name of an object, a struct or a field, or "" after an
// error.
func (l *loader) goName(e entry, settings map[string]model.Given) string {
	if s, set := settings["go_name"]; set {
		name, _ := s.Value.(string)
		return name
	}
	name := l.namer.exported(e.name)
	if name == "" {
		l.errorf(e.pos, e.path, "no Go name follows from %s; give it a go_name", phrase.Quote(e.name))
	}
	return name
}

// An owner is what a Go name was given to. One that rgen itself declares has
// no position, and a description for a path.
type owner struct {
	path string
	pos  model.Pos
}

type scope map[string]owner

// claim gives name to o, or reports who has it.
func (l *loader) claim(s scope, name string, o owner) bool {
	other, taken := s[name]
	switch {
	case name == "":
		return false
	case !taken:
		s[name] = o
	case other.pos == model.Pos{}:
		l.errorf(o.pos, o.path, "the Go name %s is taken by %s; choose another with go_name", name, other.path)
	default:
		l.errorf(o.pos, o.path, "the Go name %s is taken by %s at %s; give one of them a go_name", phrase.Shorten(name), other.path, l.cite(other.pos))
	}
	return !taken
}

// checkNames finds names that meet in the package, in Store or in Redis.
func (l *loader) checkNames() {
	pkg := scope{"Store": {path: "the generated type Store"}, "New": {path: "the generated function New"}}
	for _, s := range l.schema.Structs {
		l.claim(pkg, s.GoName, owner{phrase.Path("types", s.Name), s.Pos})
	}
	store := scope{}
	for _, method := range []string{"Atomic", "Client", "Close"} {
		store[method] = owner{path: "the generated method Store." + method}
	}
	shared := map[[2]string]*model.Object{}
	for _, o := range l.schema.Objects {
		if key := [2]string{o.Kind.Namespace, o.Name}; shared[key] != nil {
			l.errorf(o.Pos, o.Path(), "%s at %s has the same name, and %s are found by name; rename one",
				shared[key].Path(), l.cite(shared[key].Pos), o.Kind.Namespace)
			continue
		} else if o.Kind.Namespace != "" {
			shared[key] = o
		}
		if l.claim(store, o.GoName, owner{o.Path(), o.Pos}) {
			for _, name := range o.TypeNames() {
				l.claim(pkg, name, owner{o.Path(), o.Pos})
			}
		}
		l.checkMemberNames(o)
	}
	for _, t := range l.schema.Locals {
		if other, taken := pkg[t.Name]; taken && other.pos == (model.Pos{}) {
			l.errorf(t.Pos, "", "%s is %s, which cannot be stored", t.Name, other.path)
		} else if taken {
			l.errorf(t.Pos, "", "the type %s has the name of the one generated for %s at %s; give that a go_name",
				phrase.Shorten(t.Name), other.path, l.cite(other.pos))
		}
	}
}
