package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/fusion"
	"github.com/gpudyno/gpudyno/collector/owntable"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/internal/terminal"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCompletions tells the shell what each flag and argument can be.
func (a *app) addCompletions(root *cobra.Command) {
	flags, arguments := a.flagCompletions(), a.argumentCompletions()
	eachCommand(root, func(command *cobra.Command) {
		path := strings.TrimPrefix(command.CommandPath(), root.Name()+" ")
		if command.ValidArgsFunction = arguments[path]; command.ValidArgsFunction == nil {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			// The most specific key wins. The last is the word that --help shows for the value, such as file.
			value, _ := pflag.UnquoteUsage(flag)
			complete := cobra.NoFileCompletions
			for _, key := range []string{path + " --" + flag.Name, "--" + flag.Name, value} {
				if found, ok := flags[key]; ok {
					complete = found
					break
				}
			}
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // cannot fail: the flag exists, and is visited only once
		})
	})
}

// flagCompletions is keyed by "COMMAND --FLAG", by "--FLAG" for all commands, or by the kind of value.
func (a *app) flagCompletions() map[string]cobra.CompletionFunc {
	return map[string]cobra.CompletionFunc{
		"file":     filesWithExtension(),
		"folder":   cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"priority": oneOf(schemas.PriorityLow, schemas.PriorityMedium, schemas.PriorityHigh, schemas.PriorityCritical),

		"--format":    oneOf(render.FormatTable, render.FormatJSON, render.FormatCSV),
		"--objective": oneOf(tuner.ObjectiveTime, tuner.ObjectiveEnergy),
		"--role":      oneOf(roles()...),
		"--run":       a.storedNames(runNames),
		"--statistic": oneOf("median", "mean", "min"),

		"best --format":   oneOf(render.BestFormats()...),
		"export --format": oneOf(schemas.ExportChrome, schemas.ExportParquet, schemas.ExportCSV, schemas.ExportArrow, schemas.ExportDuckDB, schemas.ExportT4, schemas.ExportPprof),
		"export --kernel": a.storedNames(tunedKernels),
		"fuse --strategies": listOf(oneOf(fusion.FuseElementwise, fusion.FuseMatrix, fusion.FuseReduction,
			fusion.FuseMemoryBound, fusion.FuseComputeBound, fusion.FuseByRules)),
		"import --date-order":   oneOf(owntable.DayFirst, owntable.MonthFirst),
		"import --decimal-mark": oneOf(owntable.DecimalPoint, owntable.DecimalComma),
		"import --table":        a.storedNames(ownNames(schemas.OwnKindTable)),
		"sql --save":            a.storedNames(ownNames(schemas.OwnKindView)),

		"job --user":       a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.User })),
		"jobs --user":      a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.User })),
		"jobs --account":   a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.Account })),
		"jobs --partition": a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.Partition })),
		"jobs --state":     oneOf("running", "completed", "failed", "timeout", "cancelled", "preempted", "requeued", "node_fail", "out_of_memory", "unknown"),
		"jobs --host":      a.storedNames(reportingHosts),
		"top --host":       a.storedNames(reportingHosts),
		"top --sort":       oneOf(terminal.SortOrders()...),
		"tune --strategy":  oneOf(tuner.Strategies()...),
		"usage --account":  a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.Account })),
		"usage --by":       oneOf(schemas.UsageGroupings()...),
		"usage --month":    oneOf("this", "last"),
		"usage --user":     a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.User })),
	}
}

// argumentCompletions is keyed by the command.
func (a *app) argumentCompletions() map[string]cobra.CompletionFunc {
	specs, kernel := atMost(1, orFiles(oneOf(spec.Presets()...), "yaml", "yml", "json")), atMost(1, a.storedNames(tunedKernels))
	job := atMost(1, a.storedNames(ofJobs(func(j schemas.JobInfo) string { return j.ID })))
	return map[string]cobra.CompletionFunc{
		"analyze":        filesWithExtension(),
		"backup":         atMost(1, filesWithExtension()),
		"bench":          specs,
		"best":           kernel,
		"compare":        atMost(2, withoutRepeats(orFiles(a.storedNames(runNames)))),
		"export":         atMost(1, filesWithExtension()),
		"fuse":           filesWithExtension(),
		"history":        kernel,
		"history forget": kernel,
		"import":         filesWithExtension(),
		"init":           atMost(1, filesWithExtension("cu", "cuh")),
		"job":            job,
		"jobs":           job,
		"run":            filesWithExtension(),
		"runs delete":    withoutRepeats(a.storedNames(runNames)),
		"tables delete":  withoutRepeats(a.storedNames(ownNames(schemas.OwnKindTable, schemas.OwnKindView))),
		"token revoke":   atMost(1, a.storedNames(activeTokens)),
		"tune":           specs,
	}
}

// oneOf offers the words that start with what has been typed.
func oneOf[Word ~string](words ...Word) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		for _, word := range words {
			if strings.HasPrefix(string(word), typed) {
				offers = append(offers, string(word))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// listOf completes the last item of a comma-separated list.
func listOf(item cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		start := strings.LastIndex(typed, ",") + 1
		offers, directive := item(command, args, typed[start:])
		for i := range offers {
			offers[i] = typed[:start] + offers[i]
		}
		return offers, directive
	}
}

// filesWithExtension has the shell offer the files with these extensions, or all files if none is given.
func filesWithExtension(extensions ...string) cobra.CompletionFunc {
	if len(extensions) == 0 {
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

// orFiles offers names and files together. A shell offers either a list of words or its own list of files,
// so as long as a name matches, this function lists the files itself.
func orFiles(names cobra.CompletionFunc, extensions ...string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		offers, directive := names(command, args, typed)
		if len(offers) == 0 {
			return filesWithExtension(extensions...)(command, args, typed)
		}
		entries, _ := os.ReadDir(".") // after an error the names are still worth offering
		for _, entry := range entries {
			name := entry.Name()
			fits := entry.IsDir() || len(extensions) == 0 || slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(name), "."))
			if fits && strings.HasPrefix(name, typed) && name[0] != '.' && safeToOffer.MatchString(name) && !slices.Contains(offers, name) {
				offers = append(offers, name)
			}
		}
		return offers, directive
	}
}

// safeToOffer matches the names that have no character, other than a space, that is special to a shell or a terminal. Bash puts
// the common prefix of several offers on the command line without quotes, and anybody who can publish can choose a run's name.
var safeToOffer = regexp.MustCompile(`^[\pL\pN _.,:/@#%+=-]+$`)

// atMost offers nothing once the command has n arguments.
func atMost(n int, complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= n {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, args, typed)
	}
}

// withoutRepeats leaves out the offers that are arguments already.
func withoutRepeats(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		offers, directive := complete(command, args, typed)
		return slices.DeleteFunc(offers, func(offer string) bool { return slices.Contains(args, offer) }), directive
	}
}
