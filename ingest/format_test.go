package ingest

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/schemas"
)

var freeze = flag.Bool("freeze", false, "add a data folder of the current format to testdata")

// contentsFile is stored in each fixture folder. It has the rows that the folder's tables held, as JSON, by table.
const contentsFile = "contents.json"

type contents map[string][]map[string]json.RawMessage

func unpack(t *testing.T, from io.Reader) string {
	dir := t.TempDir()
	for packed := tar.NewReader(from); ; {
		header, err := packed.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			content, unread := io.ReadAll(packed)
			err = errors.Join(unread, os.MkdirAll(filepath.Join(dir, filepath.Dir(header.Name)), 0o700), os.WriteFile(filepath.Join(dir, header.Name), content, 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (r *testRig) contents() contents {
	all := contents{}
	for table := range strings.SplitSeq(r.query("SELECT table_name FROM information_schema.tables WHERE table_schema IN ('main', 'own')"), "; ") {
		var rows []map[string]json.RawMessage
		r.must(json.Unmarshal([]byte(r.query("SELECT to_json(coalesce(list(t ORDER BY t), [])) FROM "+table+" AS t")), &rows))
		all[table] = rows
	}
	return all
}

// The fixture folders in testdata must never be regenerated, because they represent users' existing folders.
func TestFolderOfEachFormatOpensWithAllItsRows(t *testing.T) {
	for format := 1; format <= schemas.Version; format++ {
		path := fmt.Sprintf("testdata/format%d.tar.gz", format)
		if *freeze && format == schemas.Version {
			freezeFolder(t, path)
		} else if _, err := os.Stat(path); err != nil && format == schemas.Version {
			t.Skip("the current format is not frozen yet")
		}
		for _, lost := range [][]string{nil, {databaseFile}} {
			file, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			plain, err := gzip.NewReader(file)
			if err != nil {
				t.Fatal(err)
			}
			dir := unpack(t, plain)
			r := &testRig{T: t, options: Options{Dir: dir, CheckView: analytics.CheckView}}
			r.reopenWithout(lost...)
			defer r.closePipeline()
			var want contents
			text, err := os.ReadFile(filepath.Join(dir, contentsFile))
			r.must(errors.Join(err, json.Unmarshal(text, &want)))
			got := r.contents()
			// Every format's folder has seen three jobs, one of them only in the archive.
			r.expect("SELECT count(*) FROM jobs WHERE NOT recorded", "3")
			for table, rows := range want {
				// A later format may have more columns.
				for _, row := range got[table] {
					for column := range row {
						if len(rows) > 0 && rows[0][column] == nil {
							delete(row, column)
						}
					}
				}
				if diff := cmp.Diff(rows, got[table]); diff != "" {
					t.Errorf("format %d without %v, %s: %s", format, lost, table, diff)
				}
			}
		}
	}
}

// freezeFolder writes a fixture folder that has a value in every column of every table. Some of the rows are in the
// archive, some in the database, and some only in the log.
func freezeFolder(t *testing.T, path string) {
	r, number := start(t, Options{CheckView: analytics.CheckView}), int64(0)
	for part := range 3 {
		if part == 1 {
			r.move()
		}
		if part == 2 {
			r.must(r.Sync(t.Context()))
			r.closePipeline()
			behind, err := os.ReadFile(filepath.Join(r.options.Dir, databaseFile))
			r.must(errors.Join(err, os.WriteFile(filepath.Join(r.options.Dir, "behind"), behind, 0o600)))
			r.reopen()
		}
		source, first := uuid.Must(uuid.NewV7()), number
		next := func() int64 { number++; return number - first }
		about := filledEvent[schemas.Source](number)
		about.State, about.Kind, about.Batches = schemas.SourceOpen, "agent", 1
		send(r, source, next(), about)
		send(r, source, next(), filledEvent[schemas.Device](number))
		send(r, source, next(), filledEvent[schemas.GPUOp](number))
		send(r, source, next(), filledEvent[schemas.HostOp](number))
		send(r, source, next(), filledEvent[schemas.MemoryEvent](number))
		send(r, source, next(), filledEvent[schemas.StackSample](number))
		send(r, source, next(), filledEvent[schemas.StackFrame](number))
		send(r, source, next(), filledEvent[schemas.GPUSample](number))
		send(r, source, next(), filledEvent[schemas.GPUProcess](number))
		send(r, source, next(), filledEvent[schemas.GPUEvent](number))
		send(r, source, next(), filledEvent[schemas.JobRecord](number))
		send(r, source, next(), filledEvent[schemas.JobPoll](number))
		send(r, source, next(), filledEvent[schemas.Benchmark](number))
		send(r, source, next(), filledEvent[schemas.Trial](number))
		send(r, source, next(), filledEvent[schemas.Fusion](number))
		send(r, source, next(), filledEvent[schemas.Alert](number))
		send(r, source, next(), filledEvent[schemas.Forgetting](number))
		send(r, source, next(), schemas.Deletion{TS: time.Now(), RunID: r.sendTrace(fmt.Sprint("deleted ", part), 2).String()})
		r.sendTrace(fmt.Sprint("trace ", part), 3)
		r.sendOwn(ownTable(fmt.Sprint("table_", part)), `["ann", "1"]`, `["é", null]`)
		r.sendOwn(ownView(fmt.Sprint("view_", part), fmt.Sprintf("SELECT max(n) AS n FROM table_%d", part)))
		r.publish("gpudyno.default.bulk.gpu_ops", []byte("rejected"))
	}
	text, err := json.Marshal(r.contents())
	r.must(errors.Join(err, os.WriteFile(r.folder.path(contentsFile), text, 0o600)))
	r.closePipeline()
	r.must(os.Rename(filepath.Join(r.options.Dir, "behind"), filepath.Join(r.options.Dir, databaseFile)))
	r.must(os.Remove(filepath.Join(r.options.Dir, reserveFile))) // it holds no data, and does not compress

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	r.must(err)
	zipped := gzip.NewWriter(file)
	packed := tar.NewWriter(zipped)
	r.must(errors.Join(packed.AddFS(os.DirFS(r.options.Dir)), packed.Close(), zipped.Close(), file.Close()))
}

func filledEvent[T schemas.Event](seed int64) (event T) {
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		seed++
		switch field := v.Addr().Interface().(type) {
		case *time.Time:
			*field = time.Date(2026, 3, 1, 12, 0, int(seed), 0, time.UTC)
		case *schemas.JSON:
			*field = schemas.JSON(fmt.Sprintf(`{"n":%d}`, seed))
		case *schemas.Config:
			*field = schemas.Config{"n": schemas.JSON(fmt.Sprint(seed))}
		case *[]int64:
			*field = []int64{seed, 1}
		case *[]float64:
			*field = []float64{float64(seed), 0.5}
		case *float64:
			*field = float64(seed) + 0.25
		case *bool:
			*field = true
		case *int32, *int64:
			v.SetInt(seed)
		default:
			if v.Kind() == reflect.String {
				v.SetString(fmt.Sprint("é", seed))
				return
			}
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		}
	}
	fill(reflect.ValueOf(&event).Elem())
	return event
}
