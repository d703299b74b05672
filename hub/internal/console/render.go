package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/berth-project/berth/pkg/operator"
)

//go:embed pages static
var files embed.FS

// templates has a set for each page, since each defines its own "main". Files that start with "shared-" are in all.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(helpers()).ParseFS(files, "pages/shared-*.html"))
	names, err := fs.Glob(files, "pages/*.html")
	utilruntime.Must(err)
	sets := map[string]*template.Template{}
	for _, name := range names {
		if page := strings.TrimSuffix(path.Base(name), ".html"); !strings.HasPrefix(page, "shared-") {
			sets[page] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
		}
	}
	return sets
})

// staticVersion is in the static files' paths, so that browsers can keep them for good.
var staticVersion = sync.OnceValue(func() string {
	names, err := fs.Glob(files, "static/*")
	utilruntime.Must(err)
	var all []byte
	for _, name := range names {
		data, err := files.ReadFile(name)
		utilruntime.Must(err)
		all = append(all, data...)
	}
	return operator.Fingerprint(all)[:8]
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("version") == staticVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, path.Join("static", path.Base(r.PathValue("file"))))
}

// frame is what surrounds a page's own content.
type frame struct {
	template string
	code     int

	Title string
	// Section and Tab mark the present entries of the two menus.
	Section, Tab string
	// Self is the page's address, which differs from the request's after a form was refused.
	Self string
	// Refresh is how often the page's live parts are fetched again, if it has any.
	Refresh time.Duration
}

// page is what a template gets.
type page[Body any] struct {
	frame

	Body        Body
	User, Token string
	Admin       bool
	Refusal     *problemError

	posted url.Values
}

// Value returns what a refused form had in the field, so that nothing has to be typed again.
func (p page[Body]) Value(name, otherwise string) string {
	if p.posted.Has(name) {
		return p.posted.Get(name)
	}
	return otherwise
}

func render[Body any](v *visit, f frame, body Body) error {
	p := page[Body]{frame: f, Body: body, User: v.user().Name, Token: v.session.FormToken(), Admin: v.admin, Refusal: v.refusal}
	p.Self = cmp.Or(p.Self, v.r.URL.RequestURI())
	if v.refusal != nil {
		p.code, p.posted = v.refusal.code, v.r.PostForm
	}
	var html bytes.Buffer
	if err := templates()[f.template].ExecuteTemplate(&html, "layout", p); err != nil {
		return fmt.Errorf("rendering the page %s: %w", f.template, err)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(p.code, http.StatusOK))
	_, _ = html.WriteTo(v.w) // fails only if the browser has gone
	return nil
}
