package render

import (
	"cmp"
	"io"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// Tokens writes the list of a hub's tokens.
func Tokens(out io.Writer, format Format, tokens []schemas.Token) error {
	return Print(out, format, tokens, tokens, func(p *Page) {
		if len(tokens) == 0 {
			p.Line("No tokens yet. Create one with `gpudyno token create --role agent`.")
			return
		}
		const toTheMinute = "2006-01-02 15:04"
		rows := [][]string{{"ID", "NAME", "ROLE", "CREATED", "REVOKED"}}
		for _, t := range tokens {
			revoked := Missing
			if t.Revoked != nil {
				revoked = t.Revoked.Local().Format(toTheMinute)
			}
			rows = append(rows, []string{t.ID, cmp.Or(t.Name, Missing), strings.TrimSpace(string(t.Role) + " " + t.User), t.Created.Local().Format(toTheMinute), revoked})
		}
		p.Table("lllll", rows...)
	})
}

// IssuedToken writes a new token. The text is the secret alone, so that a script can capture it.
func IssuedToken(out io.Writer, format Format, token schemas.IssuedToken) error {
	return Print(out, format, token, []schemas.IssuedToken{token}, func(p *Page) { p.Line(token.Secret) })
}

// RevokedToken confirms that a token was revoked.
func RevokedToken(out io.Writer, format Format, token schemas.Token) error {
	return Print(out, format, token, []schemas.Token{token}, func(p *Page) { p.Line("Revoked " + cmp.Or(token.Name, token.ID)) })
}
