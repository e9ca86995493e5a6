package pgwire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
)

// panicLog receives the log's lines about panics, but for the library's on a parameter of negative length.
type panicLog chan string

func (l panicLog) Write(line []byte) (int, error) {
	if text := string(line); strings.Contains(text, "closed a SQL client's connection") && !strings.Contains(text, "[:-") {
		l <- text
	}
	return len(line), nil
}

// Whatever a client sends after it has logged in, the hub answers without a panic, and goes on serving others.
//
// Each line of the input is a message's type and body. The test adds the lengths, so that the hub never waits for the
// rest of a message. The hub's other work makes coverage vary, so fuzz with -fuzzminimizetime 1x.
func FuzzMessages(f *testing.F) {
	const bind, execute = "B\x00\x00\x00\x00\x00\x00\x00\x00", "E\x00\x00\x00\x00\x01"
	for _, seed := range [][]string{
		{"B\x00\x00\x00\x00\x00\x01\xff\xff\xff\xfe\x00\x00"},
		{"QFETCH\x00", "QCLOSE\x00", "QDECLARE\x00", "QSHOW\x00", "QCOPY\x00", "E"},
		{"P\x00SELECT $0\x00\x00\x00", "S"},
		{"P\x00SELECT $1\x00\x00\x01\x00\x00\x00\x17", "DS\x00", "B\x00\x00\x00\x01\x00\x01\x00\x01\x00\x00\x00\x04\x00\x00\x00\x07\x00\x01\x00\x01", execute, "S"},
		{"QBEGIN\x00", "P\x00FROM range(3)\x00\x00\x00", bind, "DP\x00", execute, "S", execute, "CP\x00", "CS\x00", "QCOMMIT\x00"},
		{"QDECLARE c CURSOR WITH HOLD FOR SELECT 1; FETCH 2 IN c\x00", "Ec\x00\x00\x00\x00\x00", "P\x00DISCARD ALL\x00\x00\x00", bind, execute, "S"},
		{"QCOPY (SELECT 1) TO STDOUT (FORMAT csv, HEADER on, NULL 'x', DELIMITER E'\\t')\x00", "QCOPY runs (run) TO STDOUT BINARY\x00"},
		{"QSET application_name = 'a'; SHOW TIME ZONE; DEALLOCATE a; ROLLBACK TO b\x00"},
	} {
		f.Add([]byte(strings.Join(seed, "\n")))
	}
	panics := make(panicLog, 1)
	h := startHub(f, func(o *hub.Options) {
		o.SQL.Timeout, o.Logger = time.Second, slog.New(slog.NewTextHandler(panics, nil))
	})
	other := h.connect(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		var messages []byte
		for line := range bytes.SplitSeq(append(bytes.Clone(input), "\nX"...), []byte("\n")) {
			if len(line) > 0 {
				messages = append(binary.BigEndian.AppendUint32(append(messages, line[0]), uint32(len(line)+3)), line[1:]...)
			}
		}
		conn, err := dial(t, h.url(hubtest.AdminToken)+"?sslmode=disable")
		hubtest.Must(t, err)
		socket := conn.PgConn().Conn()
		hubtest.Must(t, socket.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = socket.Write(messages) // the hub may close the connection early
		reply, err := io.ReadAll(socket)
		if errors.Is(err, os.ErrDeadlineExceeded) || bytes.Contains(reply, []byte("panic: ")) && !bytes.Contains(input, []byte("panic")) {
			t.Errorf("the reply is %.2000q, %v", reply, err)
		}
		if len(panics) > 0 {
			t.Error(<-panics)
		}
		expect(t, other, "SHOW TIME ZONE", "UTC")
	})
}
