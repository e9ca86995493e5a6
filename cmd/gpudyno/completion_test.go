package main

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// offers WANT WORD... completes the last word, and expects WANT: the offers and then cobra's directive, with | between them.
// It asks again while there are none, as a busy host may be too late with them.
func offers(ts *testscript.TestScript, _ bool, args []string) {
	var got string
	poll(ts, args[0], func() bool {
		ts.Check(ts.Exec("gpudyno", append([]string{"__complete"}, args[1:]...)...))
		got = strings.ReplaceAll(strings.TrimSpace(ts.ReadFile("stdout")), "\n", "|")
		return strings.Contains(got, "|") || !strings.Contains(args[0], "|")
	})
	if stderr := ts.ReadFile("stderr"); got != args[0] || !strings.HasPrefix(stderr, "Completion ended") {
		ts.Fatalf("offered %s, want %s; stderr has %s", got, args[0], stderr)
	}
}

// silenthub sets SILENT to an address that takes connections and never answers.
func silentHub(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv("SILENT", listener.Addr().String())
}

func TestCompletionsMatchTheCommands(t *testing.T) {
	a := newApp(nil, io.Discard, io.Discard)
	flags, arguments := a.flagCompletions(), a.argumentCompletions()
	var keys []string
	eachCommand(a.root(), func(command *cobra.Command) {
		path := strings.TrimPrefix(command.CommandPath(), "gpudyno ")
		delete(arguments, path)
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(flag)
			keys = append(keys, path+" --"+flag.Name, "--"+flag.Name, value)
			complete, _ := command.GetFlagCompletionFunc(flag.Name)
			if slices.Contains([]string{"format", "role", "objective", "statistic", "strategies", "fail-on"}, flag.Name) {
				words, _ := complete(command, nil, "")
				if len(words) < 2 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(usage, word) }) {
					t.Errorf("%s --%s offers %v, but its help says: %s", path, flag.Name, words, usage)
				}
			}
		})
	})
	for _, key := range keys {
		delete(flags, key)
	}
	for key := range flags {
		t.Errorf("there is no flag %s", key)
	}
	for path := range arguments {
		t.Errorf("there is no command %s", path)
	}
}
