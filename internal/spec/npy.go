package spec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// arrayFile is an open file of numbers, positioned at its first element.
type arrayFile struct {
	io.Reader
	io.Closer
	elementType Type
	shape       []int64
	count       int64
}

// maxHeaderBytes is far more than the header of any array of numbers.
const maxHeaderBytes = 1 << 16

var (
	npyType    = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)(\w+)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*True`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d,L\s]*)\)`)
	digits     = regexp.MustCompile(`\d+`)
	npyTypes   = map[string]Type{
		"f2": {2, IEEE}, "f4": {4, IEEE}, "f8": {8, IEEE}, "b1": {1, Bool}, "V2": {2, BFloat},
		"i1": {1, Signed}, "i2": {2, Signed}, "i4": {4, Signed}, "i8": {8, Signed},
		"u1": {1, Unsigned}, "u2": {2, Unsigned}, "u4": {4, Unsigned}, "u8": {8, Unsigned},
	}
)

// setFile makes a file the buffer's content. If the buffer has no length yet, it takes the file's length and shape.
func (a *Argument) setFile(path string) (err error) {
	if a.File, err = filepath.Abs(path); err != nil {
		return err
	}
	file, err := a.openFile()
	if err != nil {
		return err
	}
	if a.Count == 0 {
		a.Count, a.Shape = file.count, file.shape
	}
	return file.Close()
}

func (a Argument) openFile() (*arrayFile, error) {
	file, err := os.Open(a.File)
	if err != nil {
		return nil, err
	}
	var array *arrayFile
	if a.Raw {
		array, err = readRaw(file, a.Type)
	} else {
		array, err = readNPY(file)
	}
	if err == nil {
		err = array.checkMatches(a)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s %w", a.File, err)
	}
	return array, nil
}

// checkMatches checks the file's type and shape against the argument's. NumPy has no bfloat16 or 8-bit floats, so
// unsigned integers of their width are accepted for them.
func (f *arrayFile) checkMatches(a Argument) error {
	switch {
	case f.elementType != a.Type && (a.Type.Encoding != BFloat && !a.Type.isFloat8() || f.elementType != Type{a.Type.Bytes, Unsigned}):
		return fmt.Errorf("holds %s, but %s is %s; declare it so, or convert the array with astype", f.elementType, a.Name, a.Type)
	case a.Count != 0 && a.Count != f.count:
		return fmt.Errorf("has %d elements, but %s has %d", f.count, a.Name, a.Count)
	case len(a.Shape) > 1 && len(a.Shape) == len(f.shape) && !slices.Equal(a.Shape, f.shape):
		return fmt.Errorf("has the shape %v, but %s has %v", f.shape, a.Name, a.Shape)
	}
	return nil
}

func readRaw(file *os.File, t Type) (*arrayFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	size := info.Size()
	if !info.Mode().IsRegular() || size == 0 || size%int64(t.Bytes) != 0 {
		return nil, fmt.Errorf("is not a file of %s elements: it has %d bytes", t, size)
	}
	count := size / int64(t.Bytes)
	return &arrayFile{Reader: io.LimitReader(file, size), Closer: file, elementType: t, shape: []int64{count}, count: count}, nil
}

func readNPYHeader(file io.Reader) (header string, dataOffset int64, err error) {
	var start [8]byte
	var length [4]byte
	if _, err := io.ReadFull(file, start[:]); err != nil || string(start[:6]) != "\x93NUMPY" {
		return "", 0, errors.New("is not a .npy file; write one with numpy.save")
	}
	lengthBytes := 4
	if start[6] == 1 {
		lengthBytes = 2
	}
	_, err = io.ReadFull(file, length[:lengthBytes])
	text := make([]byte, min(binary.LittleEndian.Uint32(length[:]), maxHeaderBytes))
	if err == nil {
		_, err = io.ReadFull(file, text)
	}
	if err != nil || len(text) == maxHeaderBytes {
		return "", 0, errors.New("is cut off or damaged in its header")
	}
	return string(text), int64(len(start) + lengthBytes + len(text)), nil
}

// readNPY parses the header of a NumPy .npy file. Its errors are worded to follow the file's name.
func readNPY(file *os.File) (*arrayFile, error) {
	header, offset, err := readNPYHeader(file)
	if err != nil {
		return nil, err
	}
	descr, shape := npyType.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if descr == nil || shape == nil {
		return nil, fmt.Errorf("is not a plain array of numbers: its header is %.120q", header)
	}
	f, axesOverOne := &arrayFile{Closer: file, elementType: npyTypes[descr[2]], count: 1}, 0
	for _, text := range digits.FindAllString(shape[1], -1) {
		n, _ := strconv.ParseInt(text, 10, 64) // too many digits give the largest number
		if n == 0 || n > maxElements/f.count {
			return nil, fmt.Errorf("has the shape (%s), which no buffer can have", shape[1])
		}
		if f.shape, f.count = append(f.shape, n), f.count*n; n > 1 {
			axesOverOne++
		}
	}
	info, err := file.Stat()
	size := f.count * int64(f.elementType.Bytes)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	case f.elementType.Bytes == 0:
		return nil, fmt.Errorf("holds NumPy's type %s, which no argument can have", descr[2])
	case descr[1] == ">" && f.elementType.Bytes > 1:
		return nil, fmt.Errorf("is big-endian; save x.astype('<%s')", descr[2])
	case npyFortran.MatchString(header) && axesOverOne > 1:
		return nil, errors.New("is in Fortran order; save numpy.ascontiguousarray(x), or x.T for a kernel that reads by column")
	case info.Size()-offset < size:
		return nil, fmt.Errorf("is cut off: it has %d of %d bytes of data", info.Size()-offset, size)
	}
	f.Reader = io.LimitReader(file, size)
	return f, nil
}
