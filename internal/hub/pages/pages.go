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

// policy lets a page load nothing but the hub's own files, and run no script that came as a name.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// page is filled by the module of its name. All lie at the top of the path, so that their links can be relative.
type page struct {
	Name, Title string
	// Under names the page that the menu marks for it.
	Under string
}

var all = []page{
	{"fleet", "Fleet", "fleet"}, {"gpu", "GPU", "fleet"},
	{"runs", "Runs", "runs"}, {"run", "Run", "runs"}, {"compare", "Compare", "runs"},
	{"tuning", "Tuning", "tuning"}, {"sql", "SQL", "sql"},
}

// Route adds the pages to mux. They hold no data, and so take no token.
func Route(mux *http.ServeMux) {
	for _, p := range all {
		mux.HandleFunc("GET /"+p.Name, p.serve)
	}
	mux.HandleFunc("GET /{$}", all[0].serve)
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
}

func (p page) serve(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates.ExecuteTemplate(w, "page.html", struct { // fails only when the client has left
		page
		Menu []page
	}{p, all})
}
