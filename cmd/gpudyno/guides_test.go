package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/rogpeppe/go-internal/testscript"
)

// blocks joins a page's code blocks of one language.
func blocks(page, language string) (text string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		text += block[1]
	}
	return text
}

// transcript FILE runs the commands of a page's console blocks. Each must print the lines that follow it, in that order,
// among others and however spaced; … stands for any text. One that "needs NVRTC" runs where CUDA_HOME is set.
func transcript(ts *testscript.TestScript, _ bool, args []string) {
	steps := strings.Split("\n"+blocks(ts.ReadFile(args[0]), "console"), "\n$ ")[1:]
	if len(steps) == 0 {
		ts.Fatalf("%s has no transcript", args[0])
	}
	ts.Setenv("CUDA_HOME", os.Getenv("CUDA_HOME"))
	for _, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		if strings.Contains(command, "needs NVRTC") && ts.Getenv("CUDA_HOME") == "" {
			ts.Logf("skipped: %s", command)
			continue
		}
		ts.Check(ts.Exec("sh", "-c", command))
		rest := ts.ReadFile("stdout")
		for line := range strings.Lines(shown) {
			words := strings.Join(strings.Fields(line), " ")
			if words == "" || words == "…" {
				continue
			}
			pattern := strings.NewReplacer(" ", " +", "…", ".*").Replace(regexp.QuoteMeta(words))
			found := regexp.MustCompile("(?m)^ *" + pattern + "$").FindStringIndex(rest)
			if found == nil {
				ts.Fatalf("`%s` does not print: %s", command, words)
			}
			rest = rest[found[1]:]
		}
	}
}

func TestGuidesCommandsThatCannotRunHereAreAccepted(t *testing.T) {
	for _, guide := range []string{"training", "kernel", "fleet"} {
		page, err := os.ReadFile(filepath.Join("../../docs", "guide-"+guide+".md"))
		hubtest.Must(t, err)
		lines := regexp.MustCompile(`\bgpudyno ([^#&\n]*)`).FindAllStringSubmatch(blocks(string(page), "sh"), -1)
		if len(lines) == 0 {
			t.Errorf("%s has no such commands", guide)
		}
		for _, line := range lines {
			command, args, err := newApp(nil, io.Discard, io.Discard).root().Find(strings.Fields(line[1]))
			hubtest.Must(t, err)
			hubtest.Must(t, command.ParseFlags(args))
			hubtest.Must(t, command.ValidateArgs(command.Flags().Args()))
		}
	}
}
