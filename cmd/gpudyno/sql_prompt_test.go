package main

import (
	"bytes"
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

// promptSession is a process of `gpudyno sql` on a pseudo-terminal.
type promptSession struct {
	*testing.T
	command  *exec.Cmd
	terminal *os.File
	screen   chan []byte
	unread   []byte
}

func openPrompt(t *testing.T, data, state string) *promptSession {
	t.Helper()
	p := &promptSession{T: t, command: exec.CommandContext(t.Context(), "gpudyno", "sql", "--format", "csv", "--data", data), screen: make(chan []byte)}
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
		p.wait()
		p.terminal.Close()
	})
	return p
}

// press types keys, and waits for each of texts to appear, in turn. It returns the output that came before the last one.
func (p *promptSession) press(keys string, texts ...string) (before []byte) {
	p.Helper()
	_, err := p.terminal.WriteString(keys)
	hubtest.Must(p, err)
	for _, text := range texts {
		for !bytes.Contains(p.unread, []byte(text)) {
			select {
			case more, open := <-p.screen:
				if !open {
					p.Fatalf("the prompt ended before %q: %q", text, p.unread)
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

func (p *promptSession) wait() (code int) {
	for text := range p.screen {
		p.unread = append(p.unread, text...)
	}
	_ = p.command.Wait()
	return p.command.ProcessState.ExitCode()
}

// awaitTerminalState waits until the terminal's settings equal was, or if same is false, until they differ from it.
func (p *promptSession) awaitTerminalState(was term.State, same bool) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); (p.terminalState() == was) != same; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatal("the terminal keeps its modes")
		}
	}
}

func (p *promptSession) terminalState() term.State {
	state, err := term.GetState(int(p.terminal.Fd()))
	hubtest.Must(p, err)
	return *state
}

func TestPromptCompletesTheNamesOfTables(t *testing.T) {
	data := t.TempDir()
	hubtest.Must(t, exec.CommandContext(t.Context(), "gpudyno", "sql", "--data", data, "--save", "gpu_owners_now", "SELECT 42 AS n").Run())
	p := openPrompt(t, data, t.TempDir())
	p.press("", "sql> ")
	p.press("FROM GP", "FROM GP")
	p.press("\t", "GPu_")
	p.press("\t", "gpu_ops  gpu_owners_now")
	p.press("ow", "GPu_ow")
	p.press("\t", "GPu_owners_now ")
	p.press(";\r", "n\r\n42\r\n", "sql> ")
	p.press("SELECT n AS gp\tFROM gpu_owners_now;\r", "gp\r\n42\r\n", "sql> ")
	p.press("\x04")
}

func TestPrompt(t *testing.T) {
	const up, left, ctrlC, ctrlD, ready = "\x1b[A", "\x1b[D", "\x03", "\x04", "sql> "
	data, state := t.TempDir(), t.TempDir()
	p := openPrompt(t, data, state)
	p.press("", "SHOW TABLES;", ready)
	raw := p.terminalState()
	p.press("SHOW TABLES;\r", "\ngpu_ops\r", ready)
	p.press("SELECT 6 * AS n;"+strings.Repeat(left, 5)+"7 \r", "n\r\n42\r\n", ready)
	p.press("FROM nowhere;\r", "error: ", "nowhere does not exist", ready)
	p.press("SELECT 1\r+ 1"+ctrlC, "...> ", "^C", ready)
	p.press("SELECT '"+strings.Repeat("x", 4096)+"';\r", "error: a line must have fewer", ready)

	p.press("SELECT max(hash(range)) FROM range(1e18::BIGINT);\r", ";\r\n")
	p.awaitTerminalState(raw, false)
	p.press(ctrlC, "The query was stopped.", ready)
	p.press("FROM range(100000);\r", "\n10\r")
	if shown := p.press(ctrlC, "The query was stopped."); bytes.Contains(shown, []byte("99999")) {
		t.Error("the result was printed to its end")
	}
	p.press("", ready)

	p.press("SELECT\t'a;' -- not yet;\r  || 'b' AS s; -- now\r", "s\r\na;b\r\n", ready)
	if p.press(ctrlD); p.wait() != 0 || p.terminalState() == raw {
		t.Errorf("Ctrl-D left status %d, or a raw terminal: %q", p.wait(), p.unread)
	}
	if info, err := os.Stat(filepath.Join(state, "gpudyno", "sql_history")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the history's file: %v, %v", info, err)
	}

	p = openPrompt(t, data, state)
	p.press("", ready)
	p.press(up+"\r", "SELECT 'a;' || 'b' AS s;", "s\r\na;b\r\n", ready)
	hubtest.Must(t, p.command.Process.Signal(syscall.SIGTERM))
	if p.wait() != exitFailed || p.terminalState() == raw {
		t.Errorf("SIGTERM left status %d, or a raw terminal: %q", p.wait(), p.unread)
	}

	p = openPrompt(t, data, os.DevNull)
	p.press("", "warning: the history of this prompt is not saved", ready)
	p.press("SELECT 2 + 3;\r", "\n5\r", ready)
	p.press(up+"\r", "\n5\r", ready)
	p.press(ctrlD)
	p.wait()

	for _, word := range []string{"exit", "QUIT;", `\q`} {
		p = openPrompt(t, data, state)
		p.press("", ready)
		if p.press(word + "\r"); p.wait() != 0 {
			t.Errorf("%s left status %d: %q", word, p.wait(), p.unread)
		}
	}
}
