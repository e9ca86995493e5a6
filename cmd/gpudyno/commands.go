package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// addCommands groups the commands by task. Within a group they come in the order in which they are used.
func (a *app) addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Start here", a.demoCommand(), a.doctorCommand())
	group("Speed up a job", a.runCommand(), a.analyzeCommand(), a.compareCommand(), a.fuseCommand())
	group("Tune a kernel", a.initCommand(), a.benchCommand(), a.tuneCommand(), a.bestCommand(), a.historyCommand(), a.sessionCommand())
	group("Watch a fleet", a.serveCommand(), a.tokenCommand(), a.agentCommand(), a.slurmCommand(), a.topCommand(), a.findingsCommand())
	group("Account for jobs", a.jobsCommand(), a.jobCommand(), a.usageCommand())
	group("Work with the data", a.importCommand(), a.runsCommand(), a.tablesCommand(), a.sqlCommand(), a.exportCommand())
	group("Operate a hub", a.statusCommand(), a.backupCommand(), a.rebuildCommand(), a.replayCommand(), a.spoolCommand(), a.trinoCommand())
}

// eachCommand visits a command and all those under it.
func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, sub := range command.Commands() {
		eachCommand(sub, visit)
	}
}

// explainArgumentErrors makes a command answer a wrong number of arguments with its usage line, and with the first
// argument that is too many. Cobra's own message only gives the counts.
func explainArgumentErrors(command *cobra.Command) {
	check := command.Args
	if check == nil {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if check(command, args) == nil {
			return nil
		}
		usage := command.UseLine()
		for _, sub := range command.Commands() {
			usage += ", or " + sub.UseLine()
		}
		for n, arg := range args {
			if check(command, args[:n]) == nil && check(command, args[:n+1]) != nil {
				return fmt.Errorf("unexpected argument %q; usage: %s", arg, usage)
			}
		}
		return fmt.Errorf("too few arguments; usage: %s", usage)
	}
}

// rejectUnknownHelpTopics makes an unknown command an error where cobra would print help and succeed:
// in `help nope`, `token nope --help` and `completion nope`.
func (a *app) rejectUnknownHelpTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, words []string) error {
		topic, rest, err := root.Find(words)
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("unknown command %q for %q", rest[0], topic.CommandPath())
		}
		return err
	}
	showHelp := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, line []string) {
		topic, rest, err := command.Find(command.Flags().Args())
		if err == nil && len(rest) > 0 && topic.HasSubCommands() {
			err = topic.ValidateArgs(rest)
		}
		if a.helpErr = err; err == nil {
			showHelp(command, line)
		}
	})
}
