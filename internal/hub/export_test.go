package hub

import "github.com/gpudyno/gpudyno/schemas"

// Roles gives, by pattern, who may use the routes that take a token.
func Roles() map[string][]schemas.Role {
	roles := map[string][]schemas.Role{}
	for _, r := range (api{}).table() {
		roles[r.pattern] = r.who
	}
	return roles
}
