package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/spf13/cobra"
)

func (a *app) initCommand() *cobra.Command {
	var kernel string
	command := &cobra.Command{
		Use:   "init FILE.cu",
		Short: "Draft a spec for a CUDA kernel",
		Long: "Draft a spec from a kernel's signature, and write it to FILE.yaml beside the source, unless that exists.\n" +
			"Its comments say what is a guess. Needs no GPU.",
		Example: "  gpudyno init saxpy.cu\n  gpudyno init kernels.cu --kernel transpose",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := spec.Draft(args[0], kernel)
			if err != nil {
				return err
			}
			path := strings.TrimSuffix(args[0], filepath.Ext(args[0])) + ".yaml"
			if err := writeDraft(path, text); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "Wrote %s. Check the lines that have comments, then run `gpudyno bench --check %[1]s`.\n", printable(path, ""))
			return err
		},
	}
	command.Flags().StringVar(&kernel, "kernel", "", "`name` of the kernel, if the file has several")
	return command
}

func writeDraft(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is left as it is; rename or remove it for a new draft", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // half a draft would block the next try
	}
	return err
}
