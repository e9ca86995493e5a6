package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	// redrawEvery also keeps the bar away from work that is done at once.
	redrawEvery = 200 * time.Millisecond
	barWidth    = 30
)

// progressBar draws on one line of a terminal, and does nothing elsewhere.
type progressBar struct {
	out   io.Writer
	drawn time.Time
	shown bool
}

func (a *app) progressBar() *progressBar {
	bar := &progressBar{out: io.Discard, drawn: time.Now()}
	if file, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		bar.out = file
	}
	return bar
}

func (b *progressBar) show(label string, done, total int64) {
	if total <= 0 || time.Since(b.drawn) < redrawEvery {
		return
	}
	b.drawn, b.shown, done = time.Now(), true, min(done, total)
	full := int(barWidth * done / total)
	fmt.Fprintf(b.out, "\r\x1b[K[%s%s] %3d%% %s", strings.Repeat("#", full), strings.Repeat(" ", barWidth-full), 100*done/total,
		shorten(printable(filepath.Base(label), ""), 40))
}

func (b *progressBar) clear() {
	if b.shown {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
	b.shown = false
}
