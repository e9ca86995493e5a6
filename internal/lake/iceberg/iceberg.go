// Package iceberg writes the metadata of an Apache Iceberg table of format version 2 that is partitioned by its column
// "site". Such a table has one snapshot, with one manifest for each site. It has no history and no delete files.
package iceberg

import (
	"encoding/json"
	"hash/fnv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// SiteColumn is the column by which every table is partitioned.
const SiteColumn = "site"

// partitionFieldID is the first id that the specification allows for a partition field.
const partitionFieldID = 1000

// Column is a column of a table. Type is a primitive type such as "long", or "list<T>" of one.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// ID returns the field id of the column. It is a hash of the name, so that sites agree on it without coordinating, even
// if they run different versions.
func (c Column) ID() int32 { return fieldID(c.Name) }

// Element returns the type and the field id of a list's elements. The type is empty if the column is no list.
func (c Column) Element() (elementType string, id int32) {
	if inner, isList := strings.CutPrefix(c.Type, "list<"); isList {
		elementType = strings.TrimSuffix(inner, ">")
	}
	return elementType, fieldID(c.Name + ".element")
}

// fieldID stays above the partition field's id, and far below the ids that the specification reserves.
func fieldID(name string) int32 {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return partitionFieldID + 1 + int32(hash.Sum32()>>2)
}

type schema struct {
	Type   string  `json:"type"`
	ID     int     `json:"schema-id"`
	Fields []field `json:"fields"`
}

type field struct {
	ID       int32           `json:"id"`
	Name     string          `json:"name"`
	Required bool            `json:"required"`
	Type     json.RawMessage `json:"type"`
}

type listType struct {
	Type      string `json:"type"`
	ElementID int32  `json:"element-id"`
	Element   string `json:"element"`
	Required  bool   `json:"element-required"`
}

// newSchema also returns the highest field id.
func newSchema(columns []Column) (s schema, lastID int32) {
	s.Type = "struct"
	for _, c := range columns {
		f := field{ID: c.ID(), Name: c.Name, Type: toJSON(c.Type)}
		if element, id := c.Element(); element != "" {
			f.Type, lastID = toJSON(listType{Type: "list", ElementID: id, Element: element}), max(lastID, id)
		}
		s.Fields, lastID = append(s.Fields, f), max(lastID, f.ID)
	}
	return s, lastID
}

type partitionField struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	SourceID  int32  `json:"source-id"`
	FieldID   int32  `json:"field-id"`
}

func partitionFields() []partitionField {
	return []partitionField{{SiteColumn, "identity", fieldID(SiteColumn), partitionFieldID}}
}

// toJSON is for this package's own types, which always marshal.
func toJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// Snapshot is the only state of a table.
type Snapshot struct {
	// ID must be positive.
	ID   int64
	Time time.Time
	// ManifestList is the URL of a file from EncodeManifestList.
	ManifestList string
}

// sequenceNumber is that of the only snapshot.
const sequenceNumber = 1

// EncodeMetadata returns a table's metadata file. The table's location also decides its UUID.
func EncodeMetadata(location string, columns []Column, current Snapshot) json.RawMessage {
	type object = map[string]any
	s, lastID := newSchema(columns)
	at := current.Time.UnixMilli()
	return toJSON(object{
		"format-version": 2, "table-uuid": uuid.NewSHA1(uuid.NameSpaceURL, []byte(location)), "location": location,
		"last-sequence-number": sequenceNumber, "last-updated-ms": at, "last-column-id": lastID,
		"schemas": []schema{s}, "current-schema-id": 0,
		"partition-specs": []object{{"spec-id": 0, "fields": partitionFields()}}, "default-spec-id": 0, "last-partition-id": partitionFieldID,
		"sort-orders": []object{{"order-id": 0, "fields": []object{}}}, "default-sort-order-id": 0,
		"properties":          object{},
		"current-snapshot-id": current.ID,
		"refs":                object{"main": object{"snapshot-id": current.ID, "type": "branch"}},
		"snapshot-log":        []object{{"snapshot-id": current.ID, "timestamp-ms": at}},
		"snapshots": []object{{
			"snapshot-id": current.ID, "sequence-number": sequenceNumber, "timestamp-ms": at, "schema-id": 0,
			"manifest-list": current.ManifestList, "summary": object{"operation": "append"},
		}},
	})
}
