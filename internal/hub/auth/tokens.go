package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// TokensFile is the name of the file in the data folder that has the issued tokens.
	TokensFile   = "tokens.json"
	tokensFormat = 1
	// secretPrefix marks the secrets that a hub issued, so that hubs and secret scanners can recognize them.
	secretPrefix = "gpudyno_"
	idBytes      = 6

	maxTokenNameRunes = 64
	// maxUserBytes is the limit of a login name on Linux.
	maxUserBytes = 255
)

var (
	// A token's id is used in NATS subject permissions, so it must never contain a wildcard.
	tokenIDPattern = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f]{%d}$`, 2*idBytes))
	// The name's length is checked separately, because a counted \pL takes milliseconds to compile, at every start.
	tokenNamePattern = regexp.MustCompile(`^([\pL\d][\pL\d_.@-]*)?$`)
)

// storedToken is a token with the hash of its secret. A fast hash is enough, because a secret is 128 random bits.
type storedToken struct {
	schemas.Token
	SHA256 string `json:"sha256"`
}

type tokenList struct {
	Format int           `json:"format"`
	Tokens []storedToken `json:"tokens"`
}

// Tokens is the token store of a data folder, and is safe for concurrent use. It reloads its file
// whenever the file changes, so the file can be copied to a replica without a restart.
type Tokens struct {
	path string
	// adminSecret is the hub's GPUDYNO_TOKEN, or empty.
	adminSecret string

	mu     sync.Mutex
	loaded fileVersion // the version of the file that stored was read from
	stored []storedToken
}

// OpenTokens reads the tokens of a data folder. adminSecret is the hub's own token, or empty if it has none.
func OpenTokens(dir, adminSecret string) (*Tokens, error) {
	t := &Tokens{path: filepath.Join(dir, TokensFile), adminSecret: adminSecret}
	return t, t.reload()
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// validRole requires a user of the role user, because no user would mean no filter. No other role has one.
func validRole(role schemas.Role, user string) bool {
	if user != "" {
		return role == schemas.RoleUser
	}
	return role == schemas.RoleAgent || role == schemas.RoleReader || role == schemas.RoleAdmin
}

// reload reads the file if it has changed.
func (t *Tokens) reload() error {
	current, err := versionOf(t.path)
	if errors.Is(err, os.ErrNotExist) {
		t.loaded, t.stored = fileVersion{}, nil
		return nil
	}
	if err != nil || current == t.loaded {
		return err
	}
	text, err := os.ReadFile(t.path)
	if err != nil {
		return err
	}
	var list tokenList
	err = json.Unmarshal(text, &list)
	if list.Format > tokensFormat {
		return fmt.Errorf("%s has format %d, and this gpudyno reads %d; upgrade it", t.path, list.Format, tokensFormat)
	}
	if err != nil || list.Format != tokensFormat || slices.ContainsFunc(list.Tokens, func(k storedToken) bool {
		return !tokenIDPattern.MatchString(k.ID) || !validRole(k.Role, k.User) || len(k.SHA256) != 2*sha256.Size
	}) {
		return fmt.Errorf("%s is damaged; restore it from a backup, or delete it and create the tokens again", t.path)
	}
	t.loaded, t.stored = current, list.Tokens
	return nil
}

// save replaces the file atomically, and syncs it to disk so that it survives a power cut.
func (t *Tokens) save(stored []storedToken) error {
	text, err := json.MarshalIndent(tokenList{tokensFormat, stored}, "", "  ")
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(t.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), TokensFile+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(append(text, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	t.loaded = fileVersion{}
	if err := os.Rename(file.Name(), t.path); err != nil {
		return err
	}
	return dir.Sync()
}

// Identify returns the token that a secret belongs to. A hub without an admin token treats every caller
// as the admin, unless the caller presents an issued secret, which has the same meaning on every hub.
func (t *Tokens) Identify(secret string) (schemas.Token, error) {
	hash, issued := hashOf(secret), strings.HasPrefix(secret, secretPrefix)
	if t.adminSecret == "" && !issued || subtle.ConstantTimeCompare([]byte(hash), []byte(hashOf(t.adminSecret))) == 1 {
		return schemas.Token{Role: schemas.RoleAdmin}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reload() != nil {
		return schemas.Token{}, fmt.Errorf("the hub cannot read its %s; an admin can see why with `gpudyno token list`", TokensFile)
	}
	// This comparison is not constant-time, but its timing can reveal only a hash, never a secret.
	at := slices.IndexFunc(t.stored, func(k storedToken) bool { return k.SHA256 == hash })
	switch {
	case at < 0:
		return schemas.Token{}, httpserver.Errorf(http.StatusUnauthorized, "the hub refuses the token; set GPUDYNO_TOKEN to the hub's, or to one from `gpudyno token create`")
	case t.stored[at].Revoked != nil:
		return schemas.Token{}, httpserver.Errorf(http.StatusUnauthorized, "the hub refuses the token: %s was revoked; set GPUDYNO_TOKEN to a new one", t.stored[at].ID)
	}
	return t.stored[at].Token, nil
}

// List returns all issued tokens, including revoked ones, oldest first.
func (t *Tokens) List() ([]schemas.Token, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.reload(); err != nil {
		return nil, err
	}
	all := make([]schemas.Token, len(t.stored))
	for i, k := range t.stored {
		all[i] = k.Token
	}
	return all, nil
}

// find returns the index of the newest token with the given id, name or secret, or -1.
// Among tokens that share a name, only the newest can still be valid.
func (t *Tokens) find(key string) int {
	hash := hashOf(key)
	for i, k := range slices.Backward(t.stored) {
		if key != "" && (k.ID == key || k.Name == key || k.SHA256 == hash) {
			return i
		}
	}
	return -1
}

// Create issues a token. Its secret is returned only here: the store keeps just the hash.
func (t *Tokens) Create(request schemas.TokenRequest) (created schemas.IssuedToken, err error) {
	if !validRole(request.Role, request.User) {
		return created, httpserver.Errorf(http.StatusBadRequest, "the role must be agent, reader or admin, or else user together with a user's name")
	}
	if len(request.User) > maxUserBytes || strings.TrimSpace(request.User) != request.User || strings.ContainsFunc(request.User, unicode.IsControl) {
		return created, httpserver.Errorf(http.StatusBadRequest, "a user's name has up to %d bytes, no control characters, and no space at either end", maxUserBytes)
	}
	if utf8.RuneCountInString(request.Name) > maxTokenNameRunes || !tokenNamePattern.MatchString(request.Name) || tokenIDPattern.MatchString(request.Name) {
		return created, httpserver.Errorf(http.StatusBadRequest, "a token's name has up to 64 letters, digits and _.@-, and must not look like an id")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.reload(); err != nil {
		return created, err
	}
	if at := t.find(request.Name); at >= 0 && t.stored[at].Revoked == nil {
		return created, httpserver.Errorf(http.StatusConflict, "token %s has that name; revoke it, or choose another", t.stored[at].ID)
	}
	id := make([]byte, idBytes)
	rand.Read(id)
	token := schemas.Token{ID: hex.EncodeToString(id), Name: request.Name, Role: request.Role, User: request.User, Created: time.Now().UTC().Truncate(time.Second)}
	secret := secretPrefix + token.ID + "_" + rand.Text()
	return schemas.IssuedToken{Token: token, Secret: secret}, t.save(append(slices.Clone(t.stored), storedToken{token, hashOf(secret)}))
}

// Revoke invalidates the token with the given id, name or secret. The token stays in the list,
// so that the sources it published can still be traced to it.
func (t *Tokens) Revoke(key string) (schemas.Token, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.reload(); err != nil {
		return schemas.Token{}, err
	}
	at, stored := t.find(key), slices.Clone(t.stored)
	if at < 0 {
		// The argument may be a secret, so the error does not repeat it.
		return schemas.Token{}, httpserver.Errorf(http.StatusNotFound, "no token has that id or name; `gpudyno token list` lists them")
	}
	if stored[at].Revoked == nil {
		stored[at].Revoked = new(time.Now().UTC().Truncate(time.Second))
	}
	return stored[at].Token, t.save(stored)
}

// fileVersion changes whenever a file is modified.
type fileVersion struct{ modifiedNS, bytes int64 }

func versionOf(path string) (fileVersion, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}, err
	}
	return fileVersion{info.ModTime().UnixNano(), info.Size()}, nil
}
