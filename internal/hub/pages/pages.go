// Package pages holds the hub's pages: two templates, and the ES modules that fill them from the API.
package pages

import (
	"embed"
	"html/template"
	"net/http"
)

//go:embed static *.html
var files embed.FS

var templates = template.Must(template.ParseFS(files, "*.html"))

// contentSecurityPolicy lets a page load only the hub's own files. It forbids inline scripts, so that
// a script in the name of a run or a kernel can never execute.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// page is one web page, which the module static/page-NAME.js fills in. Every page is served at /NAME,
// so that links between the pages can be relative.
type page struct {
	Name, Title string
	// MenuItem is the name of the menu entry that is highlighted on this page.
	MenuItem string
}

var allPages = []page{
	{"fleet", "Fleet", "fleet"}, {"gpu", "GPU", "fleet"},
	{"jobs", "Jobs", "jobs"}, {"job", "Job", "jobs"},
	{"usage", "Usage", "usage"},
	{"runs", "Runs", "runs"}, {"run", "Run", "runs"}, {"compare", "Compare", "runs"},
	{"tuning", "Tuning", "tuning"}, {"sql", "SQL", "sql"},
}

// Route adds the pages to mux. They contain no data, and so need no token.
func Route(mux *http.ServeMux) {
	for _, p := range allPages {
		mux.HandleFunc("GET /"+p.Name, p.serve)
	}
	mux.HandleFunc("GET /{$}", allPages[0].serve)
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
}

func (p page) serve(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates.ExecuteTemplate(w, "page.html", struct { // fails only when the client has disconnected
		page
		Menu []page
	}{p, allPages})
}
