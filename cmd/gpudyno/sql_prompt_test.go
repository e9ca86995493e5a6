package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"golang.org/x/term"
)

// typist runs `gpudyno sql` on a terminal.
type typist struct {
	*testing.T
	command  *exec.Cmd
	terminal *os.File
	screen   chan []byte
	unread   []byte
}

func openPrompt(t *testing.T, data, state string) *typist {
	t.Helper()
	p := &typist{T: t, command: exec.CommandContext(t.Context(), "gpudyno", "sql", "--format", "csv", "--data", data), screen: make(chan []byte)}
	p.command.Env = append(os.Environ(), "XDG_STATE_HOME="+state)
	var err error
	p.terminal, err = pty.StartWithSize(p.command, &pty.Winsize{Rows: 24, Cols: 200})
	hubtest.Must(t, err)
	go func() {
		defer close(p.screen)
		for {
			text := make([]byte, 4096)
			n, err := p.terminal.Read(text)
			if err != nil {
				return
			}
			p.screen <- text[:n]
		}
	}()
	t.Cleanup(func() {
		p.ended()
		p.terminal.Close()
	})
	return p
}

// press types keys, and waits for each text in turn. It returns what came before the last.
func (p *typist) press(keys string, texts ...string) (before []byte) {
	p.Helper()
	_, err := p.terminal.WriteString(keys)
	hubtest.Must(p, err)
	for _, text := range texts {
		for !bytes.Contains(p.unread, []byte(text)) {
			select {
			case more, open := <-p.screen:
				if !open {
					p.Fatalf("it ended before %q: %q", text, p.unread)
				}
				p.unread = append(p.unread, more...)
			case <-time.After(time.Minute):
				p.Fatalf("no %q in %q", text, p.unread)
			}
		}
		before, p.unread, _ = bytes.Cut(p.unread, []byte(text))
	}
	return before
}

func (p *typist) ended() (code int) {
	for text := range p.screen {
		p.unread = append(p.unread, text...)
	}
	_ = p.command.Wait()
	return p.command.ProcessState.ExitCode()
}

// awaitModes waits until the terminal is set as it was, or no longer is.
func (p *typist) awaitModes(was term.State, same bool) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); (p.modes() == was) != same; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatal("the terminal keeps its modes")
		}
	}
}

func (p *typist) modes() term.State {
	state, err := term.GetState(int(p.terminal.Fd()))
	hubtest.Must(p, err)
	return *state
}

func TestPrompt(t *testing.T) {
	const up, left, ctrlC, ctrlD, ready = "\x1b[A", "\x1b[D", "\x03", "\x04", "sql> "
	data, state := t.TempDir(), t.TempDir()
	p := openPrompt(t, data, state)
	p.press("", "SHOW TABLES;", ready)
	raw := p.modes()
	p.press("SHOW TABLES;\r", "\ngpu_ops\r", ready)
	p.press("SELECT 6 * AS n;"+strings.Repeat(left, 5)+"7 \r", "n\r\n42\r\n", ready)
	p.press("FROM nowhere;\r", "error: ", "nowhere does not exist", ready)
	p.press("SELECT 1\r+ 1"+ctrlC, "...> ", "^C", ready)
	p.press("SELECT '"+strings.Repeat("x", fullLine)+"';\r", "error: a line has fewer", ready)

	p.press("SELECT max(hash(range)) FROM range(1e18::BIGINT);\r", ";\r\n")
	p.awaitModes(raw, false)
	p.press(ctrlC, "The query was stopped.", ready)
	p.press("FROM range(100000);\r", "\n10\r")
	if shown := p.press(ctrlC, "The query was stopped."); bytes.Contains(shown, []byte("99999")) {
		t.Error("the result was printed to its end")
	}
	p.press("", ready)

	p.press("SELECT\t'a;' -- not yet;\r  || 'b' AS s; -- now\r", "s\r\na;b\r\n", ready)
	if p.press(ctrlD); p.ended() != 0 || p.modes() == raw {
		t.Errorf("Ctrl-D left status %d, or a raw terminal: %q", p.ended(), p.unread)
	}
	if info, err := os.Stat(filepath.Join(state, "gpudyno", "sql_history")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the history's file: %v, %v", info, err)
	}

	p = openPrompt(t, data, state)
	p.press("", ready)
	p.press(up+"\r", "SELECT 'a;' || 'b' AS s;", "s\r\na;b\r\n", ready)
	hubtest.Must(t, p.command.Process.Signal(syscall.SIGTERM))
	if p.ended() != exitFailed || p.modes() == raw {
		t.Errorf("SIGTERM left status %d, or a raw terminal: %q", p.ended(), p.unread)
	}

	p = openPrompt(t, data, os.DevNull)
	p.press("", "warning: the history of this prompt is not saved", ready)
	p.press("SELECT 2 + 3;\r", "\n5\r", ready)
	p.press(up+"\r", "\n5\r", ready)
	p.press(ctrlD)
	p.ended()

	for _, word := range []string{"exit", "QUIT;", `\q`} {
		p = openPrompt(t, data, state)
		p.press("", ready)
		if p.press(word + "\r"); p.ended() != 0 {
			t.Errorf("%s left status %d: %q", word, p.ended(), p.unread)
		}
	}
}

func TestStatementEndsAtASemicolonOutsideQuotesAndComments(t *testing.T) {
	for text, want := range map[string]bool{
		"SELECT 1": false, "SELECT 1 ; ": true, "SELECT 1 -- ;": false, "SELECT 1; -- it's": true, "SELECT 1; /* ' */": true,
		"SELECT 1 /* ;": false, "SELECT ';": false, "SELECT 'it''s;": false, "SELECT '--', '\n';": true, `SELECT "a;`: false,
		`SELECT E'\';`: false, `SELECT '\';`: true, "SELECT $$;": false, "SELECT $$'$$;": true,
	} {
		if got := endsStatement(withoutComments(text + "\n")); got != want {
			t.Errorf("%q ends: %v", text, got)
		}
	}
}

func TestHistoryKeepsTheLatestStatements(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	log := newApp(nil, nil, t.Output()).log
	history := loadStatements(log)
	for i := range keptStatements + 1 {
		history.keep(fmt.Sprintf("SELECT %d;\n", i))
	}
	history.keep("SELECT\n1000;\n")
	history.keep("SELECT 'two\nlines';\n")
	for range 2 {
		if history = loadStatements(log); history.Len() != keptStatements || history.At(0) != "SELECT 1000;" || history.At(keptStatements-1) != "SELECT 1;" {
			t.Errorf("%d statements, from %q to %q", history.Len(), history.At(history.Len()-1), history.At(0))
		}
	}
}
