package owntable

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/text/unicode/norm"
)

var (
	word       = regexp.MustCompile(`[\pL\pM\pN]+`)
	notALetter = regexp.MustCompile(`^\PL`)
	// idName matches the columns that are joined with text columns of ours. As a number, such a column would make DuckDB
	// convert our side of the join, where it fails on a name, and takes the job 123_4 for 1234.
	idName = regexp.MustCompile(`(^|_)(id|uid|uuid)$|^(job|user|account|project)id$|^(job|slurm_job|user|user_?name|login|account|partition|cluster|host|host_?name|node|pod|namespace|run|serial)$`)
)

// columnName turns a title such as "Cost Center" into a name that needs no quotes, or into "" if it has no letter or digit.
func columnName(title string) string {
	name := strings.Join(word.FindAllString(strings.ToLower(norm.NFC.String(title)), -1), "_")
	if notALetter.MatchString(name) {
		name = "_" + name
	}
	return strings.ToValidUTF8(name[:min(len(name), schemas.MaxOwnNameBytes)], "")
}

func columnNames(columns []*column) (names []string, err error) {
	for i, c := range columns {
		name := cmp.Or(columnName(c.title), fmt.Sprint("column_", i+1))
		if earlier := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) }); earlier >= 0 {
			return nil, fmt.Errorf("the columns %.80q and %.80q would both be called %s; rename one", columns[earlier].title, c.title, name)
		}
		names = append(names, name)
	}
	return names, nil
}
