package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/term"
)

const (
	greeting = "End a statement with a semicolon.\nSHOW TABLES; lists the tables, and DESCRIBE gpu_ops; lists a table's columns.\n" +
		"Tab completes a table's name. Ctrl-C stops a query or clears the line. Ctrl-D or exit leaves the prompt."
	// maxLineLength is the length at which the line editor of x/term silently stops taking keys.
	maxLineLength = 4096
)

var (
	errLineCleared = errors.New("the line was cleared")
	errLineTooLong = fmt.Errorf("a line must have fewer than %d characters; break it up, or use --file", maxLineLength)
)

// SQLPrompt reads statements from the terminal on standard input, with line editing and history, and prints their results.
type SQLPrompt struct {
	Hub *client.Client
	// MaxRows is the limit of each statement's result.
	MaxRows int
	// AllSites sends the statements to Trino.
	AllSites bool
	Format   render.Format
	// Stdin must read from the process's standard input. Results go to Stdout, and prompts and errors to Stderr.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Log            *slog.Logger
}

// Run runs statements until the user leaves. A statement that fails is reported, and does not end the prompt.
// Run takes over the interrupt signal for the rest of the process's life.
func (p SQLPrompt) Run(ctx context.Context) error {
	// From here on Ctrl-C must end only the running query, and neither ctx nor the process.
	signal.Reset(os.Interrupt)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	keys, history := &keyFilter{in: bufio.NewReader(p.Stdin), Writer: p.Stderr}, loadHistory(p.Log)
	editor := term.NewTerminal(keys, "")
	editor.History = history
	editor.AutoCompleteCallback = func(line string, cursor int, key rune) (string, int, bool) {
		if key != '\t' || len(line) > maxLineLength-schemas.MaxOwnNameBytes-1 {
			return "", 0, false
		}
		line, cursor = p.completeTable(ctx, editor, line, cursor)
		return line, cursor, true
	}
	fmt.Fprintln(p.Stderr, greeting)
	for {
		// Ctrl-C is a signal as soon as the terminal leaves raw mode, so listen for it before that.
		queryCtx, stop := signal.NotifyContext(ctx, os.Interrupt)
		statement, err := readStatement(editor, keys)
		if err == nil {
			history.record(statement)
			p.reportError(p.runStatement(queryCtx, statement))
		}
		stop()
		switch {
		case errors.Is(err, io.EOF):
			fmt.Fprintln(p.Stderr)
			return nil
		case errors.Is(err, errLineTooLong):
			p.reportError(err)
		case err != nil && !errors.Is(err, errLineCleared):
			return err
		}
	}
}

func (p SQLPrompt) reportError(err error) {
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(p.Stderr, "\nThe query was stopped.")
	} else if err != nil {
		fmt.Fprintln(p.Stderr, "error:", render.EscapeControls(err.Error(), "\n\t"))
	}
}

func (p SQLPrompt) runStatement(ctx context.Context, statement string) error {
	rows, err := p.Hub.SQL(ctx, schemas.Query{SQL: statement, MaxRows: p.MaxRows, AllSites: p.AllSites})
	if err != nil {
		return err
	}
	if p.AllSites {
		p.Log.Info(render.SiteAges(rows.Sites))
	}
	return render.QueryResult(cancellableWriter{ctx, p.Stdout}, p.Format, rows)
}

// readStatement reads lines until one ends a statement. It returns io.EOF when the user leaves.
// The terminal is in raw mode only during the call.
func readStatement(editor *term.Terminal, keys *keyFilter) (text string, err error) {
	fd := int(os.Stdin.Fd())
	previousMode, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, previousMode)) }()
	editor.SetPrompt("sql> ")
	for {
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			_ = editor.SetSize(width, height) // between lines SetSize draws nothing, and so cannot fail
		}
		keys.sawCtrlC = false
		line, err := editor.ReadLine()
		if err != nil {
			return "", err
		}
		text += line + "\n"
		switch code := joinWithoutComments(text); {
		case keys.sawCtrlC:
			return "", errLineCleared
		case utf8.RuneCountInString(line) == maxLineLength:
			return "", errLineTooLong
		case strings.Trim(code, "; \n") == "":
			text = ""
		case slices.Contains([]string{"exit", "quit", `\q`}, strings.ToLower(strings.Trim(code, "; "))):
			return "", io.EOF
		case endsStatement(code):
			return text, nil
		default:
			editor.SetPrompt("...> ")
		}
	}
}

// keyFilter stands between the terminal and the line editor, which by itself would take Ctrl-C for the end of the
// input, and would drop the tabs in pasted text.
type keyFilter struct {
	io.Writer
	in *bufio.Reader
	// sawCtrlC is set when Ctrl-C has been passed on, as the end of a line.
	sawCtrlC bool
}

// Read passes on one key at a time, so that the editor never reads ahead, and sawCtrlC is always about the current line.
func (k *keyFilter) Read(buffer []byte) (int, error) {
	const ctrlC, moveToLineEnd = '\x03', "\x05"
	waited := k.in.Buffered() == 0
	key, err := k.in.ReadByte()
	switch {
	case err != nil:
		return 0, err
	case key == ctrlC:
		k.sawCtrlC = true
		return copy(buffer, moveToLineEnd+"^C\r"), nil
	case key == '\t' && (!waited || k.in.Buffered() > 0): // a Tab that was typed arrives alone
		key = ' '
	}
	buffer[0] = key
	return 1, nil
}

// cancellableWriter writes in small pieces, so that a long result stops scrolling past when ctx ends.
type cancellableWriter struct {
	ctx context.Context
	out io.Writer
}

func (w cancellableWriter) Write(text []byte) (written int, err error) {
	for piece := range slices.Chunk(text, 4<<10) {
		if err := w.ctx.Err(); err != nil {
			return written, err
		}
		n, err := w.out.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
