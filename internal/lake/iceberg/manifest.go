package iceberg

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
)

var (
	//go:embed manifest.avsc
	manifestSchema string
	//go:embed manifest_list.avsc
	manifestListSchema string
)

// DataFile is a Parquet file with rows of one site.
type DataFile struct {
	URL         string
	Rows, Bytes int64
	// Times has the least and the greatest value of some timestamp columns, in Unix microseconds. With them, an engine
	// skips the files that a query does not need.
	Times map[string][2]int64
}

// The entries leave their snapshot and sequence numbers null, and so inherit them from whichever list names the manifest.
type manifestEntry struct {
	Status int32 `avro:"status"`
	File   struct {
		Content   int32  `avro:"content"`
		Path      string `avro:"file_path"`
		Format    string `avro:"file_format"`
		Partition struct {
			Site *string `avro:"site"`
		} `avro:"partition"`
		Rows  int64    `avro:"record_count"`
		Bytes int64    `avro:"file_size_in_bytes"`
		Lower *[]bound `avro:"lower_bounds"`
		Upper *[]bound `avro:"upper_bounds"`
	} `avro:"data_file"`
}

type bound struct {
	FieldID int32  `avro:"key"`
	Value   []byte `avro:"value"`
}

const statusAdded = 1

// EncodeManifest returns a manifest of a site's files.
func EncodeManifest(site string, columns []Column, files []DataFile) ([]byte, error) {
	entries := make([]manifestEntry, len(files))
	for i, file := range files {
		var bounds [2][]bound
		for _, c := range columns {
			if times, known := file.Times[c.Name]; known {
				for end, micros := range times {
					bounds[end] = append(bounds[end], bound{c.ID(), binary.LittleEndian.AppendUint64(nil, uint64(micros))})
				}
			}
		}
		entries[i].Status = statusAdded
		f := &entries[i].File
		f.Path, f.Format, f.Partition.Site, f.Rows, f.Bytes, f.Lower, f.Upper = file.URL, "PARQUET", &site, file.Rows, file.Bytes, &bounds[0], &bounds[1]
	}
	s, _ := newSchema(columns)
	return encodeAvro(manifestSchema, entries, map[string][]byte{
		"schema": toJSON(s), "schema-id": []byte("0"), "partition-spec": toJSON(partitionFields()), "partition-spec-id": []byte("0"), "content": []byte("data"),
	})
}

// Manifest describes a file from EncodeManifest.
type Manifest struct {
	URL, Site   string
	Bytes, Rows int64
	Files       int32
}

type listEntry struct {
	Path          string              `avro:"manifest_path"`
	Bytes         int64               `avro:"manifest_length"`
	SpecID        int32               `avro:"partition_spec_id"`
	Content       int32               `avro:"content"`
	Sequence      int64               `avro:"sequence_number"`
	MinSequence   int64               `avro:"min_sequence_number"`
	Snapshot      int64               `avro:"added_snapshot_id"`
	AddedFiles    int32               `avro:"added_files_count"`
	ExistingFiles int32               `avro:"existing_files_count"`
	DeletedFiles  int32               `avro:"deleted_files_count"`
	AddedRows     int64               `avro:"added_rows_count"`
	ExistingRows  int64               `avro:"existing_rows_count"`
	DeletedRows   int64               `avro:"deleted_rows_count"`
	Partitions    *[]partitionSummary `avro:"partitions"`
}

type partitionSummary struct {
	ContainsNull bool    `avro:"contains_null"`
	Lower        *[]byte `avro:"lower_bound"`
	Upper        *[]byte `avro:"upper_bound"`
}

// EncodeManifestList returns the manifest list of a snapshot.
func EncodeManifestList(snapshotID int64, manifests []Manifest) ([]byte, error) {
	entries := make([]listEntry, len(manifests))
	for i, m := range manifests {
		site := []byte(m.Site)
		entries[i] = listEntry{
			Path: m.URL, Bytes: m.Bytes, Sequence: sequenceNumber, MinSequence: sequenceNumber, Snapshot: snapshotID,
			AddedFiles: m.Files, AddedRows: m.Rows, Partitions: &[]partitionSummary{{Lower: &site, Upper: &site}},
		}
	}
	return encodeAvro(manifestListSchema, entries, map[string][]byte{
		"snapshot-id": strconv.AppendInt(nil, snapshotID, 10), "sequence-number": strconv.AppendInt(nil, sequenceNumber, 10),
	})
}

func encodeAvro[T any](schema string, records []T, header map[string][]byte) ([]byte, error) {
	var file bytes.Buffer
	header["format-version"] = []byte("2")
	// By default the header gets the schema's canonical form, which lacks the field ids.
	verbatim := func(avro.Schema) ([]byte, error) { return []byte(schema), nil }
	encoder, err := ocf.NewEncoder(schema, &file, ocf.WithMetadata(header), ocf.WithSchemaMarshaler(verbatim), ocf.WithCodec(ocf.Deflate))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		err = errors.Join(err, encoder.Encode(record))
	}
	err = errors.Join(err, encoder.Close())
	return file.Bytes(), err
}
