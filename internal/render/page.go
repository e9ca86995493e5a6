package render

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// pageWidth is the column at which paragraphs wrap.
const pageWidth = 100

// Page builds text for a terminal. Control characters in everything added to it are escaped. The zero Page is empty and ready to use.
type Page struct{ text strings.Builder }

// String returns the text added so far.
func (p *Page) String() string { return p.text.String() }

// Line adds one line, without wrapping it.
func (p *Page) Line(text string) { p.text.WriteString(EscapeControls(text, "") + "\n") }

// Paragraph adds text wrapped at the page's width, with indent before each line.
func (p *Page) Paragraph(indent, text string) {
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && utf8.RuneCountInString(line+word) > pageWidth {
			p.Line(strings.TrimRight(line, " "))
			line = indent
		}
		line += word + " "
	}
	p.Line(strings.TrimRight(line, " "))
}

// Table adds rows in aligned columns. alignment has a letter for each column: l for left or r for right.
// A row may have fewer cells than there are columns. Table overwrites the cells with their padded text.
func (p *Page) Table(alignment string, rows ...[]string) {
	widths := make([]int, len(alignment))
	for _, row := range rows {
		for i := range row {
			row[i] = EscapeControls(row[i], "")
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			if alignment[i] == 'r' {
				row[i] = padding + cell
			} else {
				row[i] = cell + padding
			}
		}
		p.Line(strings.TrimRight(strings.Join(row, "  "), " "))
	}
}

// Section adds a blank line and a Table whose first row is its header. It adds nothing if there is only the header.
func (p *Page) Section(alignment string, rows [][]string) {
	if len(rows) > 1 {
		p.Line("")
		p.Table(alignment, rows...)
	}
}

// EscapeControls writes the control characters in text as Go escapes such as \x1b, except for those in keep.
// Names come from traces and from other users, and must not be able to send escape sequences to the terminal,
// or to reverse the direction of the text after them.
func EscapeControls(text, keep string) string {
	var out strings.Builder
	for _, r := range text {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Truncate cuts text to at most width characters, and marks a cut with an ellipsis. width must be positive.
func Truncate(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}
