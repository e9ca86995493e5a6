package hub

// Patterns lists the routes that take a token.
func Patterns() (patterns []string) {
	for _, r := range (api{}).table() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
