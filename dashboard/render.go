package dashboard

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// How many characters of stored text are shown.
const (
	briefSize = 120
	longSize  = 2 * itemCut
)

//go:embed templates assets
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset":      assetURL,
		"brief":      func(text any) string { return plain(briefSize, fmt.Sprint(text)) },
		"clip":       func(text any) string { return plain(listCut/2, fmt.Sprint(text)) },
		"long":       func(text string) string { return plain(longSize, text) },
		"number":     func(n any) string { return grouped(int(reflect.ValueOf(n).Int())) },
		"counted":    func(n int, unit string) string { return oncall.Counted(n, unit) },
		"perSecond":  perSecond,
		"sentence":   sentence,
		"utc":        func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"pageKind":   func(content any) string { return reflect.TypeOf(content).Elem().Name() },
		"viewOf":     viewOf,
		"troubleURL": troubleURL,
		"pair":       func(page, item any) any { return struct{ Page, Item any }{page, item} },
		"options":    oncall.Options,
		"itemName":   oncall.ItemName,
		"oneValue":   oncall.HasOneValue,
		"label":      func(text string) string { return plain(briefSize, spelled(&text)) },
		"groupName":  oncall.GroupName,
		"spelled":    spelled,
		"unquoted":   oncall.Unquoted,
		"timeline":   timeline,
		"latest":     latest,
		"nonce":      rand.Text,
		"since": func(t time.Time) string {
			return oncall.Millis(time.Since(t).Truncate(time.Second) + time.Second).String()
		},
		"refresh": refresh.Milliseconds,
		"ranked":  func() int { return oncall.Ranked },
	}).ParseFS(files, "templates/*.html"))
})

func (p *page) write(w http.ResponseWriter) {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, "layout", p); err != nil {
		http.Error(w, "The page cannot be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(p.status)
	_, _ = html.WriteTo(w) // the viewer has left
}

// assetURL changes with the file, so that a browser can keep it for good.
func assetURL(name string) (string, error) {
	content, err := files.ReadFile("assets/" + name)
	return fmt.Sprintf("?asset=%s&v=%.4x", name, sha256.Sum256(content)), err
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	// The system's table of types is not used, since some have wrong ones, which nosniff makes fatal.
	mediaType := map[string]string{"style.css": "text/css", "live.js": "text/javascript", "morph.js": "text/javascript", "icon.svg": "image/svg+xml"}[name]
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	_, _ = w.Write(content) // the viewer has left
}

func troubleURL(t oncall.Trouble) string {
	v := viewOf(t.Target).InGroup(t.Group)
	if t.Kind == oncall.Dead {
		return v.InState("dead").URL() + "#messages"
	}
	return v.URL()
}

// plain cuts stored text short, and spells out the characters that would hide or reorder it.
func plain(characters int, text string) string {
	return phrase.PrintableLines(oncall.Shorten(characters, text))
}

// sentence makes one of an error's text, unless that starts with a name.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if first != "" && !strings.ContainsFunc(first, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLower(r) }) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return plain(4*briefSize, strings.TrimSuffix(text, ".")+".")
}

// grouped writes a number with commas.
func grouped(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func perSecond(rate float64) string {
	switch {
	case math.IsNaN(rate):
		return "–"
	case rate < 10 && rate != math.Trunc(rate):
		return fmt.Sprintf("%.1f/s", rate)
	}
	return grouped(int(math.Round(rate))) + "/s"
}
