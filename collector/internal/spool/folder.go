package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	// A segment is claimed, read and removed whole. A small spool has smaller ones, so that many sources fit.
	segmentBytes, leastSegments = 1 << 20, 64
	// One part in reserveShare is kept from bulk rows.
	reserveShare = 8
	// fullFor is how long a spool that was found full is not measured again.
	fullFor = time.Second
)

// ErrFull says that the spool has no room for a record.
var ErrFull = errors.New("the spool is full")

// Folder is one source's queue. It is not safe for concurrent use, and must end with Release or Remove.
type Folder struct {
	root, path  string
	limit       int64
	account     *os.File
	unaccounted bool // its account is damaged

	segments  []*segment // oldest first
	fullUntil map[bool]time.Time
	// written and sent are the positions of the queue's two ends.
	written, sent int64
	ahead         []Record // read from the first segment, and not yet sent
}

type segment struct {
	path string
	file *os.File // set while it is being written
	// room is its size on disk, of which used is written, and of that, read is read.
	room, used, read int64
	inReserve        bool
	damaged          bool
}

func segmentsOf(dir string) (segments []*segment, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && file.Name() != accountFile {
			segments = append(segments, &segment{path: filepath.Join(dir, file.Name()), used: info.Size()})
		}
	}
	return segments, err
}

// Append adds a record, which has at least one row. One that is not bulk may use the spool's reserve.
func (f *Folder) Append(r Record, bulk bool) error {
	r.position = f.written
	s := f.open()
	if s == nil || s.used+r.size() > s.room || bulk && s.inReserve {
		next, err := f.claim(r.size(), bulk)
		if err != nil {
			if s != nil && bulk {
				s.inReserve = true // what room it has left is for permanent events
			}
			return err
		}
		s.seal()
		s, f.segments = next, append(f.segments, next)
	}
	if _, err := s.file.WriteAt(r.encode(), s.used); err != nil {
		if s.seal(); s.used == 0 {
			f.segments = f.segments[:len(f.segments)-1]
			_ = os.Remove(s.path) // an empty one does no harm
		}
		return err
	}
	s.used += r.size()
	f.written += r.Rows
	return nil
}

func (f *Folder) open() *segment {
	if n := len(f.segments); n > 0 && f.segments[n-1].file != nil {
		return f.segments[n-1]
	}
	return nil
}

// claim makes a sparse file first and measures the spool then, so that processes keep to its limit without a lock.
func (f *Folder) claim(least int64, bulk bool) (s *segment, err error) {
	if time.Now().Before(f.fullUntil[bulk]) {
		return nil, ErrFull
	}
	s = &segment{path: filepath.Join(f.path, fmt.Sprintf("%019d", f.written)), room: max(least, min(segmentBytes, f.limit/leastSegments))}
	if s.file, err = os.OpenFile(s.path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return nil, err
	}
	if err = s.file.Truncate(s.room); err == nil {
		size := Size(f.root)
		if s.inReserve = size > f.limit-f.limit/reserveShare; size <= f.limit && (!bulk || !s.inReserve) {
			return s, nil
		}
		if err = ErrFull; f.fullUntil == nil {
			f.fullUntil = map[bool]time.Time{}
		}
		f.fullUntil[bulk] = time.Now().Add(fullFor)
	}
	s.file.Close()
	return nil, errors.Join(err, os.Remove(s.path))
}

// seal gives back the room that a segment has not used.
func (s *segment) seal() {
	if s != nil && s.file != nil {
		_ = s.file.Truncate(s.used) // else it ends in zeros
		s.file.Close()
		s.file = nil
	}
}

// First returns the oldest record that was not sent, or nil. lost counts the rows before it that were
// damaged, each only once.
func (f *Folder) First() (first *Record, lost int64) {
	for more := true; more && len(f.ahead) == 0; {
		more = f.readOn()
	}
	next := f.written
	if len(f.ahead) > 0 {
		first, next = &f.ahead[0], f.ahead[0].position
	}
	lost = max(0, next-f.sent)
	f.sent += lost
	return first, lost
}

// Sent takes the first record off the queue.
func (f *Folder) Sent() {
	f.sent = f.ahead[0].position + f.ahead[0].Rows
	f.written, f.ahead = max(f.written, f.sent), f.ahead[1:]
}

// readOn reads the rest of the first segment, or removes it, and reports whether there was anything to do.
func (f *Folder) readOn() bool {
	if len(f.segments) == 0 {
		return false
	}
	s := f.segments[0]
	if s.read == s.used {
		if s.file != nil {
			return false
		}
		f.discard(s.path, s.damaged)
		f.segments = f.segments[1:]
		return true
	}
	data, err := s.rest()
	records, damaged := decode(data)
	s.read, s.damaged = s.used, s.damaged || damaged || err != nil
	for _, r := range records {
		if r.position >= f.sent {
			f.ahead = append(f.ahead, r)
		}
	}
	return true
}

func (s *segment) rest() (data []byte, err error) {
	file := s.file
	if file == nil {
		if file, err = os.Open(s.path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	// No segment of ours is longer than a message and its frame.
	data = make([]byte, min(s.used-s.read, 2*segmentBytes))
	n, err := file.ReadAt(data, s.read)
	return data[:n], err
}

// discard leaves a file that it cannot move or remove to Remove.
func (f *Folder) discard(path string, damaged bool) {
	if !damaged {
		_ = os.Remove(path)
	} else if aside := filepath.Join(f.root, DamagedDir); os.MkdirAll(aside, 0o700) == nil {
		_ = os.Rename(path, filepath.Join(aside, filepath.Base(f.path)+"."+filepath.Base(path)))
	}
}

// Waiting is the size of the records that were not sent.
func (f *Folder) Waiting() (bytes int64) {
	for _, s := range f.segments {
		bytes += s.used - s.read
	}
	for _, r := range f.ahead {
		bytes += r.size()
	}
	return bytes
}

// Release syncs the folder, and leaves it for another to adopt.
func (f *Folder) Release() (err error) {
	defer f.account.Close()
	f.open().seal()
	paths := []string{filepath.Join(f.path, accountFile), f.path, f.root}
	for _, s := range f.segments {
		paths = append(paths, s.path)
	}
	for _, path := range paths {
		file, failed := os.Open(path)
		if failed == nil {
			failed = errors.Join(file.Sync(), file.Close())
		}
		err = errors.Join(err, failed)
	}
	return err
}

// Remove deletes a folder whose records have all been sent. Damaged files are kept aside.
func (f *Folder) Remove() error {
	defer f.account.Close()
	f.open().seal()
	for _, s := range f.segments {
		f.discard(s.path, s.damaged)
	}
	f.discard(filepath.Join(f.path, accountFile), f.unaccounted)
	return os.Remove(f.path)
}
