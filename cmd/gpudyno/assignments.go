package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
)

// assignments is the value of a flag such as --set a=1,b=[8,2]. A comma parts two only before a name and =.
type assignments map[string]string

var nextName = regexp.MustCompile(`(?:^|,)\s*(\w+)\s*=`)

func (assignments) String() string { return "" }
func (assignments) Type() string   { return "values" }

func (a assignments) Set(text string) error {
	found := nextName.FindAllStringSubmatchIndex(text, -1)
	if len(found) == 0 || found[0][0] != 0 {
		return errors.New("want name=value")
	}
	for i, at := range found {
		end := len(text)
		if i+1 < len(found) {
			end = found[i+1][0]
		}
		a[text[at[2]:at[3]]] = strings.TrimSpace(text[at[1]:end])
	}
	return nil
}

// sizes is the value of a --size that names a spec's sizes, in the spec's own arithmetic.
type sizes map[string]int64

func (sizes) String() string { return "" }
func (sizes) Type() string   { return "sizes" }

func (s sizes) Set(text string) error {
	given := assignments{}
	if err := given.Set(text); err != nil {
		return err
	}
	for name, formula := range given {
		var value expr.Value
		e, err := expr.Compile(formula, nil)
		if err == nil {
			value, err = e.Eval(nil)
		}
		x, isNumber := value.Number()
		if err != nil || !isNumber || x != math.Trunc(x) || x < 1 || x > 1<<53 {
			return fmt.Errorf("%s must be a whole number from 1 on, such as 4096 or 2**20", name)
		}
		s[name] = int64(x)
	}
	return nil
}
