// Package spool keeps a source's batches on disk until a hub has them.
//
// A spool has a folder for each source, named SOURCE.DESTINATION.vVERSION. It holds the source's account of
// itself, which its process keeps locked, and segments, to which records are only appended.
package spool

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	version     = 1
	accountFile = "account"
	// DamagedDir is where a spool keeps the files that could not be read whole.
	DamagedDir = "damaged"
)

var folderName = regexp.MustCompile(`^([0-9a-f-]{36})\.([0-9a-f]+)\.v(\d+)$`)

// ErrInUse says that a folder's process is alive, or that another has adopted it.
var ErrInUse = errors.New("in use")

// Account is what it takes to open and close a source in its process's place.
type Account struct {
	Destination string
	Source      schemas.Source
	Live        bool
	Opened      time.Time
	// Rows counts what was given a batch number, by table.
	Rows map[string]int64
}

// saved is the content of an account file. Written and Sent are positions.
type saved struct {
	Account
	Written, Sent int64
}

// Entry is a source's folder, seen from outside.
type Entry struct {
	ID uuid.UUID
	// Newer marks a format that this version must leave alone.
	Newer     bool
	Path, key string
}

func keyOf(destination string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(destination)))
}

// For reports whether the batches are for that hub or data folder.
func (e Entry) For(destination string) bool { return e.key == keyOf(destination) }

// List returns the folders of a spool, oldest first.
func List(root string) (entries []Entry, err error) {
	files, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if parts := folderName.FindStringSubmatch(file.Name()); parts != nil {
			if id, err := uuid.Parse(parts[1]); err == nil {
				entries = append(entries, Entry{ID: id, Newer: parts[3] != strconv.Itoa(version), Path: filepath.Join(root, file.Name()), key: parts[2]})
			}
		}
	}
	return entries, err
}

// Create makes and locks the folder of a new source. All folders of the spool share limit, in bytes.
func Create(root string, limit int64, id uuid.UUID, account Account) (f *Folder, err error) {
	// It gets its name once it is locked, or another process could adopt it.
	draft := filepath.Join(root, id.String()+".new")
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return nil, err
	}
	f = &Folder{root: root, limit: limit, path: filepath.Join(root, fmt.Sprintf("%s.%s.v%d", id, keyOf(account.Destination), version))}
	if f.account, err = lock(draft); err == nil {
		if err = f.Save(account); err == nil {
			err = os.Rename(draft, f.path)
		}
	}
	if err != nil {
		f.account.Close()
		return nil, errors.Join(err, os.RemoveAll(draft))
	}
	return f, nil
}

func lock(dir string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, accountFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = flock(file); err == nil {
		_, err = os.Stat(file.Name()) // its last holder may have removed it meanwhile
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Adopt locks the folder of a process that has gone, for reading. The account is zero if it is damaged.
func (e Entry) Adopt() (*Folder, Account, error) {
	file, err := lock(e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrInUse
	}
	if err != nil {
		return nil, Account{}, err
	}
	f := &Folder{root: filepath.Dir(e.Path), path: e.Path, account: file}
	state, err := readAccount(file)
	if err == nil {
		f.written, f.sent = state.Written, state.Sent
		f.segments, err = segmentsOf(e.Path)
	}
	if err != nil {
		file.Close()
		return nil, Account{}, err
	}
	if state.Opened.IsZero() {
		// What was sent is unknown, so the oldest segment is taken for the start.
		if f.unaccounted = true; len(f.segments) > 0 {
			f.sent, _ = strconv.ParseInt(filepath.Base(f.segments[0].path), 10, 64)
		}
	}
	return f, state.Account, nil
}

// Inspect reads a folder without taking it. waiting counts the rows that are not known to have been sent.
func (e Entry) Inspect() (account Account, waiting int64, inUse bool) {
	file, err := os.Open(filepath.Join(e.Path, accountFile))
	if err != nil {
		return account, 0, false
	}
	defer file.Close()
	state, _ := readAccount(file) // one that cannot be read shows as damaged
	return state.Account, state.Written - state.Sent, errors.Is(flock(file), ErrInUse)
}

func readAccount(file *os.File) (state saved, err error) {
	data, err := io.ReadAll(file)
	if copies, _ := decode(data); len(copies) == 0 || json.Unmarshal(copies[0].Message, &state) != nil {
		return saved{}, err
	}
	return state, err
}

// Save writes the account, and how far the records have been sent.
func (f *Folder) Save(account Account) error {
	text, err := json.Marshal(saved{account, f.written, f.sent})
	if err != nil {
		return err
	}
	// One write outlasts a kill, and two copies a damaged byte.
	_, err = f.account.WriteAt(slices.Repeat(Record{Message: text}.encode(), 2), 0)
	return err
}

// Size adds up the files under dir, with the room that their writers have claimed.
func Size(dir string) (bytes int64) {
	// Files come and go meanwhile.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			if info, err := file.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
