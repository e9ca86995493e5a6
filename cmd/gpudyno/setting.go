package main

import (
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/pflag"
)

// sizeFlag is the value of a --size that names a problem size in the history.
type sizeFlag struct{ sizes *[]int64 }

func (sizeFlag) String() string { return "" }
func (sizeFlag) Type() string   { return "sizes" }

func (f sizeFlag) Set(text string) (err error) {
	*f.sizes, err = schemas.ParseSize(text)
	return err
}

// settingFlags declares --gpu and --size. without says what leaving one out means.
func settingFlags(flags *pflag.FlagSet, setting *schemas.Setting, without string) {
	flags.StringVar(&setting.DeviceName, "gpu", "", "GPU `model`, or a part of its name such as h100 (default: "+without+")")
	flags.Var(sizeFlag{&setting.ProblemSize}, "size", "problem size, such as 4096,4096 (default: "+without+")")
}
