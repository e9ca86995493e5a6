package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/doctest"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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

// examples FILE... runs the commands of a page's sh blocks, except those whose comment says what they need or
// "until stopped", and then its SQL blocks.
func examples(ts *testscript.TestScript, _ bool, pages []string) {
	for _, page := range pages {
		text, ran := ts.ReadFile(page), 0
		for _, line := range regexp.MustCompile(`(?m)^gpudyno .*$`).FindAllString(blocks(text, "sh"), -1) {
			if !regexp.MustCompile(`needs (a GPU|Prometheus|Slurm)|until stopped`).MatchString(line) {
				ran++
				ts.Check(ts.Exec("sh", "-c", line))
			}
		}
		for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(text, -1) {
			ran++
			ts.Check(ts.Exec("gpudyno", "sql", "--", block[1]))
		}
		if ran == 0 {
			ts.Fatalf("%s has no examples", page)
		}
	}
}

// manualPages reads the README, the changelog and every page under docs. The keys are the files' paths.
func manualPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../docs/reference/*.md"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			hubtest.Must(t, err)
			pages[path] = string(text)
		}
	}
	return pages
}

// This covers the commands that the scripts cannot run, because they need a GPU or another host.
func TestManualsCommandLinesAreValid(t *testing.T) {
	// A command ends at a comment or at one of the shell's operators. A quoted argument is one word.
	commandLine := regexp.MustCompile(`(?m)(?:^| )gpudyno ((?:'[^']*'|[^#&|>)\n])*)`)
	word := regexp.MustCompile(`'[^']*'|\S+`)
	checked := 0
	for path, page := range manualPages(t) {
		// These other programs take a user or a namespace called gpudyno.
		shell := regexp.MustCompile(`(-u|-n|namespace) gpudyno`).ReplaceAllString(blocks(page, "sh"), "")
		for _, line := range commandLine.FindAllStringSubmatch(shell, -1) {
			checked++
			command, args, err := newApp(nil, io.Discard, io.Discard).root().Find(word.FindAllString(line[1], -1))
			if err == nil {
				err = cmp.Or(command.ParseFlags(args), command.ValidateArgs(command.Flags().Args()))
			}
			if err != nil {
				t.Errorf("%s: gpudyno %s: %v", path, line[1], err)
			}
		}
	}
	if checked == 0 {
		t.Error("the manual has no commands")
	}
}

func TestManualsLinksLeadToFilesAndHeadings(t *testing.T) {
	pages := manualPages(t)
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	hasAnchor := func(page, anchor string) bool {
		return slices.ContainsFunc(heading.FindAllStringSubmatch(page, -1), func(found []string) bool {
			return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-") == anchor
		})
	}
	for path, page := range pages {
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !hasAnchor(pages[target], anchor) {
				t.Errorf("%s: %s has no heading #%s", path, target, anchor)
			}
		}
	}
}

func TestReferenceListsTheCommandsAndFlags(t *testing.T) {
	var text strings.Builder
	var describe func(*cobra.Command)
	describe = func(command *cobra.Command) {
		fmt.Fprintf(&text, "## %s\n\n%s.\n\n", command.CommandPath(), command.Short)
		if command.HasParent() {
			fmt.Fprintf(&text, "    %s\n\n", command.UseLine())
		}
		flags := command.LocalFlags()
		if command.HasParent() && command.Parent().HasParent() {
			flags.AddFlagSet(command.Parent().PersistentFlags())
		}
		text.WriteString(flagTable(flags))
		for _, sub := range command.Commands() {
			if sub.IsAvailableCommand() && sub.Name() != "completion" {
				describe(sub)
			}
		}
	}
	describe(newApp(nil, io.Discard, io.Discard).root())
	doctest.Generated(t, "../../docs/reference/commands.md", "commands", text.String())
}

// flagTable formats flags as a Markdown table. It is empty if there are none.
func flagTable(flags *pflag.FlagSet) (table string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", strings.TrimSpace("--"+flag.Name+" "+argument), strings.NewReplacer("|", `\|`, "\n", " ").Replace(usage))
	})
	if table == "" {
		return ""
	}
	return "| Flag | Meaning |\n|---|---|\n" + table + "\n"
}
