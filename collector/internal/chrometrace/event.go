package chrometrace

import (
	"bytes"
	"math"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// event is one entry of traceEvents. Its fields point into the stream's window, and are valid only until the next step.
type event struct {
	firstKey                                      []byte
	phase, category, name, pid, tid, ts, duration loosejson.Value
	args                                          []member
}

type member struct {
	key   []byte
	value loosejson.Value
}

func (e *event) read(c *loosejson.Cursor) {
	*e = event{args: e.args[:0]}
	if c.Peek() != '{' {
		c.Value() // report nesting that is too deep as such
		c.Fail(loosejson.ErrSyntax)
		return
	}
	c.Expect('{')
	for key, more := c.Member(); more; key, more = c.Member() {
		if e.firstKey == nil {
			e.firstKey = key
		}
		if string(key) == "args" && c.Peek() == '{' {
			c.Expect('{')
			for key, more := c.Member(); more; key, more = c.Member() {
				e.args = append(e.args, member{key, c.Value()})
			}
			continue
		}
		switch value := c.Value(); string(key) {
		case "ph":
			e.phase = value
		case "cat":
			e.category = value
		case "name":
			e.name = value
		case "pid":
			e.pid = value
		case "tid":
			e.tid = value
		case "ts":
			e.ts = value
		case "dur":
			e.duration = value
		}
	}
}

// arg returns the value of an argument, or nil.
func (e *event) arg(key string) loosejson.Value {
	for _, arg := range e.args {
		if string(arg.key) == key {
			return arg.value
		}
	}
	return nil
}

// interval returns the event's start and end. It rejects an event at time 0 with no duration: some PyTorch versions
// wrote those, and they would stretch the run's span over decades.
func (e *event) interval() (start, end int64, ok bool) {
	start, hasStart := nanoseconds(e.ts)
	duration, hasDuration := nanoseconds(e.duration)
	return start, start + duration, hasStart && hasDuration && duration >= 0 && (start != 0 || duration != 0)
}

// nanoseconds parses decimal microseconds digit by digit. Parsing through float64 would put a Unix time off by up to
// 125 ns.
func nanoseconds(value loosejson.Value) (int64, bool) {
	text := loosejson.Value(value.Bare())
	var ns, scale int64 = 0, 1000
	// Up to 15 digits cannot overflow, and so need none of the checks below.
	plain := 0
	for ; plain < min(len(text), 15) && text[plain]-'0' <= 9; plain++ {
		ns = 10*ns + int64(text[plain]-'0')
	}
	ns *= 1000
	point := false
	for _, b := range text[plain:] {
		switch digit := int64(b - '0'); {
		case b == '.' && !point:
			point = true
		case digit > 9 || ns > timeline.MaxTimeNS/10 && !point:
			us, ok := text.Float() // a sign or an exponent
			return int64(math.Round(us * 1000)), ok && math.Abs(us) < timeline.MaxTimeNS/1000
		case !point:
			ns = 10*ns + 1000*digit
		case scale > 1:
			scale /= 10
			ns += scale * digit
		case scale == 1:
			ns, scale = ns+digit/5, 0
		}
	}
	return ns, len(text) > 0 && ns <= timeline.MaxTimeNS
}

// trackNumber reads a process, thread or stream id, which early traces wrote as "stream 7".
func trackNumber(value loosejson.Value) schemas.Opt[int64] {
	if number := optInt64(value); number.Valid {
		return number
	}
	text := value.Bare()
	return optInt64(text[bytes.LastIndexByte(text, ' ')+1:])
}

// jsonObject builds the text of a JSON object.
type jsonObject []byte

func (o *jsonObject) separate() {
	if len(*o) == 0 {
		*o = append(*o, '{')
	} else {
		*o = append(*o, ',')
	}
}

// add copies a member as it was written.
func (o *jsonObject) add(key []byte, value loosejson.Value) {
	o.separate()
	*o = append(append(append(append(*o, '"'), key...), `":`...), value...)
}

// addStrict adds a member, and repairs its key and value if they are not valid JSON.
func (o *jsonObject) addStrict(key []byte, value loosejson.Value) {
	o.separate()
	quoted := loosejson.Value(`"` + string(key) + `"`)
	*o = value.AppendStrict(append(quoted.AppendStrict(*o), ':'))
}

// close ends the object and returns its text, which is empty if there are no members.
func (o *jsonObject) close() []byte {
	if len(*o) > 0 {
		*o = append(*o, '}')
	}
	return *o
}
