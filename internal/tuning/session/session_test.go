package session

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
)

// python/tests drives the same code through the binary.

const threeConfigs = `{"search": {"protocol": 1, "autotune": true, "workers": 4, "max_evals": 50, "default": 0,
	"target": {"kernel": "k", "method": "program", "fingerprint": "f"},
	"parameters": [{"name": "x", "values": [8, "b", null]}], "configs": [[2], [0], [1]]}}`

// program is the other end of a session.
type program struct {
	t   *testing.T
	in  *io.PipeWriter
	out *json.Decoder
}

// start runs a session. stop closes its input, and waits for it.
func start(t *testing.T, store tuning.Store) (p program, stop func() error) {
	inReader, inWriter := io.Pipe()
	outReader, outWriter := io.Pipe()
	ended := make(chan error, 1)
	go func() { ended <- Serve(t.Context(), store, inReader, outWriter) }()
	return program{t, inWriter, json.NewDecoder(outReader)}, func() error {
		inWriter.Close()
		outReader.Close()
		return <-ended
	}
}

func (p program) send(message any) { hubtest.Must(p.t, json.NewEncoder(p.in).Encode(message)) }

func (p program) receive() (message output) {
	hubtest.Must(p.t, p.out.Decode(&message))
	return message
}

func timed(ms float64) schemas.Measurement {
	return schemas.Measurement{Status: schemas.StatusOK, TimeMS: schemas.Some(ms)}
}

func TestTheFinalTimingsDecideAndTheWinnerIsRecalled(t *testing.T) {
	p, stop := start(t, tuning.Store{Hub: hubtest.Open(t)})
	p.send(json.RawMessage(threeConfigs))
	for _, index := range []int{*p.receive().Prepare, *p.receive().Prepare, *p.receive().Prepare} {
		p.send(input{Ready: &index})
	}
	message := p.receive()
	for ; message.Measure != nil; message = p.receive() {
		var results []schemas.Measurement
		for _, index := range message.Measure {
			results = append(results, timed(map[bool][]float64{false: {3, 0.1, 2}, true: {1.5, 2, 3}}[message.Final][index]))
		}
		p.send(input{Measured: results})
	}
	if done := message.Done; done == nil || *done.Best != 0 || len(done.Summary.Trials) != 3 {
		t.Fatalf("the search ended with %+v", message)
	}
	p.send(json.RawMessage(threeConfigs))
	if done := p.receive().Done; done == nil || *done.Best != 0 || done.TimeMS.V != 1.5 || done.Summary != nil {
		t.Errorf("the second search ended with %+v", done)
	}
	hubtest.Must(t, stop())
}

func TestAResultThatComesWithTheEndOfTheInputIsStored(t *testing.T) {
	store := tuning.Store{Hub: hubtest.Open(t)}
	p, stop := start(t, store)
	p.send(json.RawMessage(strings.Replace(threeConfigs, `"workers": 4`, `"workers": 0`, 1)))
	p.receive()
	p.send(input{Measured: []schemas.Measurement{{Status: schemas.StatusRuntimeFailed}}})
	hubtest.Must(t, stop())
	hubtest.Expect(t, store.Hub, "SELECT status, proposed_by FROM trials", "runtime_failed default")
}

func TestABadSearchGetsAnErrorAndTheSessionGoesOn(t *testing.T) {
	p, stop := start(t, tuning.Store{})
	for _, c := range []struct{ from, to, want string }{
		{`"protocol": 1`, `"protocol": 0`, "different releases"},
		{`"kernel": "k"`, `"kernel": ""`, "needs a name"},
		{`[[2]`, `[[3]`, "configuration 0"},
		{`[[2]`, `[[]`, "configuration 0"},
		{`"default": 0`, `"default": 3`, "the default"},
	} {
		p.send(json.RawMessage(strings.Replace(threeConfigs, c.from, c.to, 1)))
		if got := p.receive().Error; !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.to, got, c.want)
		}
	}
	p.send(input{})
	if err := stop(); err == nil {
		t.Error("an empty message was accepted")
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(threeConfigs)
	f.Fuzz(func(t *testing.T, text string) {
		c := &conn{searches: make(chan *request, 1), measured: make(chan []schemas.Measurement, 1)}
		if c.read(strings.NewReader(text)) != nil || len(c.searches) == 0 {
			return
		}
		j := &job{request: <-c.searches}
		if j.readConfigs() != nil {
			return
		}
		if search, err := j.newSearch(); err == nil && search.Space.Len() > len(j.Configs) {
			t.Errorf("%d configurations became %d", len(j.Configs), search.Space.Len())
		}
	})
}
