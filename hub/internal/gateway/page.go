package gateway

import (
	"crypto/rand"
	_ "embed"
	"html/template"
	"net/http"
	"unicode"
	"unicode/utf8"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"sentence": sentence}).Parse(pageSource))

// page is what the gateway shows in a workspace's place.
type page struct {
	Title, Message string
	// User, if set, is signed in, and can sign out at the path SignOut.
	User, SignOut string
	Wait          *wait
	// Nonce lets the page's own script and style run, and no other.
	Nonce string
}

func (p page) show(w http.ResponseWriter, code int) {
	p.Nonce = rand.Text()
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; connect-src 'self'; base-uri 'none'; frame-ancestors 'self'; "+
		"script-src 'nonce-"+p.Nonce+"'; style-src 'nonce-"+p.Nonce+"'")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = pageTemplate.Execute(w, p) // fails only if the browser has gone
}

func wantsPage(r *http.Request) bool {
	return isNavigation(r) || r.Header.Get("Sec-Fetch-Mode") == "navigate"
}

// showProblem answers with a page, or for a program with text.
func showProblem(w http.ResponseWriter, r *http.Request, p problem) {
	if wantsPage(r) {
		page{Title: http.StatusText(p.code), Message: p.message}.show(w, p.code)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, p.message, p.code)
}

// sentence gives an error's text a capital.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
