// Package chunked has a list for the millions of values that a file's reader may have to keep.
package chunked

const chunkLen = 1024

// List grows by adding chunks, which spares copying all values as a slice does. The zero value is an empty list.
type List[T any] struct {
	chunks [][]T
	length int
}

// Len returns the number of values.
func (l *List[T]) Len() int { return l.length }

// At returns the value at an index. The pointer is valid until the next Add.
func (l *List[T]) At(i int) *T { return &l.chunks[uint(i)/chunkLen][uint(i)%chunkLen] }

// Add appends a value.
func (l *List[T]) Add(value T) {
	switch {
	case l.length == 0:
		l.chunks = [][]T{nil} // the first chunk grows as a slice, so that a short list is small
	case l.length%chunkLen == 0:
		l.chunks = append(l.chunks, make([]T, 0, chunkLen))
	}
	last := &l.chunks[len(l.chunks)-1]
	*last = append(*last, value)
	l.length++
}
