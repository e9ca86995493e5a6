package main

import (
	"fmt"

	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/spf13/cobra"
)

func (a *app) initCommand() *cobra.Command {
	var kernel string
	command := &cobra.Command{
		Use:   "init FILE.cu",
		Short: "Draft a spec for a CUDA kernel",
		Long: "Draft a spec from a kernel's code, and write it to FILE.yaml beside the source.\n" +
			"What the code does not show is left as FILL_IN, for you to replace. An existing file is never overwritten. Needs no GPU.",
		Example: "  gpudyno init saxpy.cu\n  gpudyno init kernels.cu --kernel transpose",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := tuning.DraftSpec(args[0], kernel)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "Wrote %s. Replace any FILL_IN in it, then run `gpudyno bench --check %[1]s`.\n", render.EscapeControls(path, ""))
			return err
		},
	}
	command.Flags().StringVar(&kernel, "kernel", "", "`name` of the kernel, if the file has several")
	return command
}
