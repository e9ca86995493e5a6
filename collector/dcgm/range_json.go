package dcgm

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-faster/jx"
)

// maxNesting is the depth of a series in a list of answers: the list, an answer, its data, and its result.
const maxNesting = 4

// answerReader reads the JSON that Prometheus's query API returns, or a part of it, such as the list of series that
// promtool prints.
type answerReader struct {
	history *History
	// added lists the series that this answer added to the history.
	added []*timeSeries
}

// Read adds the series of one or more answers of Prometheus's query API. After an error, the History must not be used.
func (h *History) Read(r io.Reader) error {
	decoder := jx.Decode(r, 64<<10)
	for decoder.Next() != jx.Invalid {
		answer := answerReader{history: h}
		if err := answer.walk(decoder, 0); err != nil {
			return explain(err)
		}
		h.setIntervals(answer.added)
	}
	if err := decoder.Skip(); !errors.Is(err, io.EOF) {
		return explain(err)
	}
	return nil
}

// contentError is valid JSON that cannot be imported.
type contentError struct{ error }

func (e contentError) Unwrap() error { return e.error }

// explain removes the decoder's own wording from an error.
func explain(err error) error {
	if content, is := errors.AsType[contentError](err); is {
		return content.error
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the JSON is cut off, so some series are missing; fetch it again")
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("the JSON is not an answer of Prometheus's query API: %w", err)
}

// walk reads the series in a value.
func (a *answerReader) walk(d *jx.Decoder, depth int) error {
	if depth > maxNesting || d.Next() != jx.Array && d.Next() != jx.Object {
		return d.Skip()
	}
	if d.Next() == jx.Array {
		return d.Arr(func(d *jx.Decoder) error { return a.walk(d, depth+1) })
	}
	var names *labels
	var points []point
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		switch string(key) {
		case "data", "result":
			return a.walk(d, depth+1)
		case "error":
			text, err := d.Str()
			if err == nil && text != "" {
				err = contentError{fmt.Errorf("it holds an error from Prometheus instead of series: %.300q", text)}
			}
			return err
		case "warnings":
			return d.Arr(a.readWarning)
		case "metric":
			names = &labels{}
			return d.Obj(func(d *jx.Decoder, name string) error {
				value, err := d.Str()
				names.set(name, value)
				return err
			})
		case "values":
			return d.Arr(func(d *jx.Decoder) error { return a.readPoint(d, &points) })
		case "value":
			return a.readPoint(d, &points)
		}
		return d.Skip()
	})
	if err == nil && names != nil {
		if added := a.history.add(names, points); added != nil {
			a.added = append(a.added, added)
		}
	}
	return err
}

func (a *answerReader) readWarning(d *jx.Decoder) error {
	text, err := d.Str()
	if a.history.serverWarning == "" {
		a.history.serverWarning = text
	}
	return err
}

// readPoint reads a pair of a time in seconds and a value, such as [1772359200.5, "97"].
func (a *answerReader) readPoint(d *jx.Decoder, points *[]point) error {
	var pair [2]float64
	count := 0
	err := d.Arr(func(d *jx.Decoder) (err error) {
		pair[count%2], err = readNumber(d)
		count++
		return err
	})
	unixMS := int64(math.Round(pair[0] * 1000))
	switch {
	case err != nil:
		return err
	case count != 2:
		return contentError{fmt.Errorf("a sample has %d parts, and should be a time and a value", count)}
	case !isPlausibleTime(unixMS):
		return contentError{fmt.Errorf("a sample's time, %.0f, is not a Unix time in seconds", pair[0])}
	case a.history.points+len(*points) >= maxPoints:
		return contentError{errors.New("one import can hold at most 100 million values; import fewer files at a time, or import from Prometheus's URL")}
	}
	*points = append(*points, point{unixMS, pair[1]})
	return nil
}

// readNumber reads a number, quoted or not. A null is NaN.
func readNumber(d *jx.Decoder) (float64, error) {
	switch d.Next() {
	case jx.Null:
		return math.NaN(), d.Null()
	case jx.String:
		text, err := d.StrBytes()
		if err != nil {
			return 0, err
		}
		number, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return 0, contentError{fmt.Errorf("the value %.40q is not a number", text)}
		}
		return number, nil
	default:
		return d.Float64()
	}
}
