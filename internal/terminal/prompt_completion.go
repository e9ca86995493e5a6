package terminal

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
)

// completionTimeout is about as long as somebody waits after pressing Tab.
const completionTimeout = 2 * time.Second

var lastWord = regexp.MustCompile(`\w+$`)

// completeTable completes the name of a table before the cursor, as far as the names that fit agree. If that adds
// nothing, it lists those names on screen. Where no name fits, or the hub does not answer, the Tab becomes a space.
func (p SQLPrompt) completeTable(ctx context.Context, screen io.Writer, line string, cursor int) (newLine string, newCursor int) {
	typed := strings.ToLower(lastWord.FindString(line[:cursor]))
	names := p.tablesStartingWith(ctx, typed)
	added := " "
	if len(names) > 0 {
		common := names[0]
		for _, name := range names {
			for !strings.HasPrefix(name, common) {
				common = common[:len(common)-1]
			}
		}
		if added = common[len(typed):]; len(names) == 1 {
			added += " "
		} else if added == "" {
			fmt.Fprintln(screen, render.EscapeControls(strings.Join(names, "  "), ""))
		}
	}
	return line[:cursor] + added + line[cursor:], cursor + len(added)
}

func (p SQLPrompt) tablesStartingWith(ctx context.Context, prefix string) (names []string) {
	if prefix == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	tables, _ := p.Hub.SQL(ctx, schemas.Query{SQL: "SHOW TABLES"}) // after an error there are no rows
	for _, row := range tables.Rows {
		if name := row[0].String(); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}
