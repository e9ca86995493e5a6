package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/promwrite"
	"github.com/gpudyno/gpudyno/schemas"
)

// The two formats in which agents usually push to VictoriaMetrics.
const (
	formatInflux      = "influx"
	formatRemoteWrite = "remote-write"
)

// victoria is the target for VictoriaMetrics. It sends each reading as a point of the series gpu_COLUMN{host, gpu_uuid, device}.
// Processes are not sent.
type victoria struct {
	options
	columns []schemas.Column
	// names has each column's encoded label __name__.
	names [][]byte
}

func newVictoria(o options) *victoria {
	v := &victoria{options: o, columns: schemas.TableOf[schemas.GPUSample]().Columns}
	for _, column := range v.columns {
		v.names = append(v.names, promwrite.Labels("__name__", "gpu_"+column.Field.Name))
	}
	return v
}

type victoriaConnection struct {
	*victoria
	host    string
	http    *http.Client
	body    []byte
	request promwrite.Request
}

func (v *victoria) connect(ctx context.Context, h *host) (connection, error) {
	l := &victoriaConnection{victoria: v, host: h.name, http: &http.Client{Transport: &http.Transport{}, Timeout: stallTimeout}}
	_, err := v.call(ctx, l.http, "/health", nil)
	return l, err
}

func (l *victoriaConnection) send(ctx context.Context, b *batch) (err error) {
	l.body = l.body[:0]
	if l.victoriaFormat == formatInflux {
		for i := range b.samples {
			l.appendLine(&b.samples[i])
		}
		_, err = l.call(ctx, l.http, "/write?precision=ms", l.body)
		return err
	}
	for i := range b.samples {
		l.appendSeries(&b.samples[i])
	}
	_, err = l.call(ctx, l.http, "/api/v1/write", l.request.Take())
	return err
}

func (l *victoriaConnection) appendLine(s *schemas.GPUSample) {
	l.body = fmt.Appendf(l.body, "gpu,device=%d,gpu_uuid=%s,host=%s", s.Device.V, s.UUID, l.host)
	separator := byte(' ')
	for i, value := range readings(s) {
		if name := l.columns[i].Field.Name; name != "device" {
			l.body = strconv.AppendFloat(append(append(append(l.body, separator), name...), '='), value, 'f', -1, 64)
			separator = ','
		}
	}
	l.body = fmt.Appendf(l.body, " %d\n", s.TS.UnixMilli())
}

func (l *victoriaConnection) appendSeries(s *schemas.GPUSample) {
	labels := promwrite.Labels("device", fmt.Sprint(s.Device.V), "gpu_uuid", s.UUID, "host", l.host)
	for i, value := range readings(s) {
		if l.columns[i].Field.Name != "device" {
			l.request.Add(s.TS.UnixMilli(), value, l.names[i], labels)
		}
	}
}

func (l *victoriaConnection) close(context.Context) error {
	l.http.CloseIdleConnections()
	return nil
}

func (v *victoria) call(ctx context.Context, client *http.Client, path string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(v.victoria, "/")+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("VictoriaMetrics answers %s to %s: %.200q", response.Status, path, answer)
	}
	return string(answer), err
}

func (*victoria) runQueries(context.Context) func(io.Writer) { return func(io.Writer) {} }

func (v *victoria) waitUntilStored(ctx context.Context) error {
	_, err := v.call(ctx, http.DefaultClient, "/internal/force_flush", nil)
	return err
}

// verify merges all parts first, so that VictoriaMetrics is measured at its smallest size.
func (v *victoria) verify(ctx context.Context, s sent, out io.Writer) error {
	if err := v.waitUntilStored(ctx); err != nil {
		return err
	}
	if _, err := v.call(ctx, http.DefaultClient, "/internal/force_merge", nil); err != nil {
		return err
	}
	var metrics string
	for merging := true; merging; merging = sum(metrics, "vm_active_force_merges")+sum(metrics, "vm_active_merges{") > 0 {
		// VictoriaMetrics caches its own metrics for a second.
		if !sleep(ctx, 2*time.Second) {
			return ctx.Err()
		}
		var err error
		if metrics, err = v.call(ctx, http.DefaultClient, "/metrics", nil); err != nil {
			return err
		}
	}
	points, samples := sum(metrics, `vm_rows{type="storage/`), float64(s.samples.rows)
	data, index := sum(metrics, `vm_data_size_bytes{type="storage/`), sum(metrics, `vm_data_size_bytes{type="indexdb`)
	fmt.Fprintf(out, "stored: %.0f readings; after a forced merge %.1f bytes a sample, and %.1f more in the index\n", points, data/samples, index/samples)
	if want := s.samples.numbers - s.samples.rows; int64(points) != want {
		return fmt.Errorf("VictoriaMetrics holds %.0f readings, and %d were sent", points, want)
	}
	return nil
}

// sum adds up the metrics whose lines start with prefix.
func sum(metrics, prefix string) (total float64) {
	for line := range strings.Lines(metrics) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // a malformed value counts as 0, which fails the check of the readings
			total += value
		}
	}
	return total
}
