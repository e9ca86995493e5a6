package main

import (
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// pageWidth is where paragraphs wrap.
const pageWidth = 100

// page gathers text for a terminal. All that goes in is made printable.
type page struct{ text strings.Builder }

func printPage(out io.Writer, write func(*page)) error {
	var p page
	write(&p)
	_, err := io.WriteString(out, p.text.String())
	return err
}

func (p *page) line(text string) { p.text.WriteString(printable(text, "") + "\n") }

func (p *page) paragraph(indent, text string) {
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && utf8.RuneCountInString(line+word) > pageWidth {
			p.line(strings.TrimRight(line, " "))
			line = indent
		}
		line += word + " "
	}
	p.line(strings.TrimRight(line, " "))
}

// table aligns rows, of which the first is the header. A column goes to the right if its
// letter in alignment is r.
func (p *page) table(alignment string, rows ...[]string) {
	widths := make([]int, len(alignment))
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i], "")
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			if row[i] = cell + padding; alignment[i] == 'r' {
				row[i] = padding + cell
			}
		}
		p.line(strings.TrimRight(strings.Join(row, "  "), " "))
	}
}

// missing stands in a table for what is not known.
const missing = "-"

func figure(x schemas.Opt[float64], unit string) string {
	if !x.Valid {
		return missing
	}
	return units.Figure(x.V) + unit
}

func milliseconds(ms schemas.Opt[float64]) string {
	if !ms.Valid {
		return missing
	}
	return units.Duration(ms.V * 1e6)
}

func timeAndEnergy(ms, joules schemas.Opt[float64]) string {
	if !joules.Valid {
		return milliseconds(ms)
	}
	return milliseconds(ms) + " and " + figure(joules, " J")
}

func size(bytes schemas.Opt[int64]) string {
	if !bytes.Valid {
		return missing
	}
	return units.Bytes(float64(bytes.V))
}

func count(n int64) string { return strconv.FormatInt(n, 10) }

func nanoseconds(ns int64) string { return units.Duration(float64(ns)) }

// shorten cuts text to a number of characters.
func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
