package pages

import (
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"regexp"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// Saved has all the data of a report that is saved as an HTML file, and opens without a hub.
type Saved struct {
	Made   time.Time      `json:"made"`
	Report schemas.Report `json:"report"`
	// Charts has the rows of each of the run's charts, by name. It is nil if the report has no timeline.
	Charts map[string]json.RawMessage `json:"charts"`
	// Profile is nil if the report has no timeline.
	Profile *CallTree `json:"profile"`
	// StepNS is the time that one pixel of the timeline covers.
	StepNS int64 `json:"step_ns"`
	// WindowNS is the range that the timeline shows at first, as offsets from its origin. Nil means the default range.
	WindowNS *[2]int64 `json:"window_ns"`
}

// Write writes the report as one HTML file, with the same modules that draw a run's page.
func (s Saved) Write(out io.Writer) error {
	modules := map[string]string{}
	inline("page-saved.js", modules)
	imports, err := json.Marshal(map[string]map[string]string{"imports": modules})
	if err != nil {
		return err
	}
	return templates.ExecuteTemplate(out, "report.html", struct {
		Style   template.CSS
		Modules template.HTML
		Saved   Saved
	}{template.CSS(static("base.css") + static("figures.css")), template.HTML(imports), s})
}

var importPattern = regexp.MustCompile(`(?m)^(import .*')\./(.+)';$`)

// inline adds a module, and every module that it imports, to an import map as data URLs.
// A data URL cannot import a relative path, so "./name.js" is rewritten to "name.js".
func inline(name string, modules map[string]string) {
	if _, has := modules[name]; has {
		return
	}
	text := static(name)
	modules[name] = "data:text/javascript;charset=utf-8;base64," + base64.StdEncoding.EncodeToString([]byte(importPattern.ReplaceAllString(text, "$1$2';")))
	for _, match := range importPattern.FindAllStringSubmatch(text, -1) {
		inline(match[2], modules)
	}
}

func static(name string) string {
	text, err := files.ReadFile("static/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}
