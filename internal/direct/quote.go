package direct

import "strings"

// Quote returns a text as a SQL literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
