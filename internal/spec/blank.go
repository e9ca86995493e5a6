package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/internal/yamltree"
)

// blank stands in a draft for what only the kernel's author knows. A spec that still has one is refused.
const blank = "FILL_IN"

var blankPattern = regexp.MustCompile(`\b` + blank + `\b`)

// checkBlanks returns an error that lists every blank in a spec.
func checkBlanks(path string, root yamltree.Node) error {
	var lines []string
	var visit func(node yamltree.Node, label string)
	visit = func(node yamltree.Node, label string) {
		if node.Key != "" {
			label += " " + node.Key + ":"
		}
		if blankPattern.MatchString(node.Text) {
			lines = append(lines, fmt.Sprintf("  %s:%s %s", node.Pos(), label, node.Text))
		}
		for _, item := range node.Items {
			visit(item, label)
		}
	}
	for _, entry := range root.Items {
		if !strings.EqualFold(entry.Key, "source") {
			visit(entry, "")
		}
	}
	if lines == nil {
		return nil
	}
	return errors.New(path + " is not finished; replace each " + blank + ":\n" + strings.Join(lines, "\n"))
}
