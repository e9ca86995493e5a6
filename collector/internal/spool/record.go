package spool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A record is the mark, a CRC-32C of all that follows it, the length of the rest as a uint32, the position,
// the batch's number and its rows as int64, the length of the table's name as a byte, that name, and the
// message. Numbers are little-endian.
const (
	mark       = "\xf5gsp"
	sumAt      = len(mark)
	lengthAt   = sumAt + 4
	bodyAt     = lengthAt + 4
	fixedBytes = 3*8 + 1
)

// Record is one batch.
type Record struct {
	Table        string
	Number, Rows int64
	Message      []byte
	// position counts the rows that went into the folder before it, so that a gap tells how many are lost.
	position int64
}

func (r Record) size() int64 { return int64(bodyAt + fixedBytes + len(r.Table) + len(r.Message)) }

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func (r Record) encode() []byte {
	data := append(make([]byte, 0, r.size()), mark...)[:bodyAt]
	for _, n := range []int64{r.position, r.Number, r.Rows} {
		data = binary.LittleEndian.AppendUint64(data, uint64(n))
	}
	data = append(append(append(data, byte(len(r.Table))), r.Table...), r.Message...)
	binary.LittleEndian.PutUint32(data[lengthAt:], uint32(len(data)-bodyAt))
	binary.LittleEndian.PutUint32(data[sumAt:], checksum(data[lengthAt:]))
	return data
}

// decode returns the sound records in data, whose memory they share. After damage it picks up at the next
// mark. Zeros at the end are room that was never used.
func decode(data []byte) (records []Record, damaged bool) {
	for {
		if r, ok := decodeFirst(data); ok {
			records, data = append(records, r), data[r.size():]
			continue
		}
		if len(bytes.TrimLeft(data, "\x00")) == 0 {
			return records, damaged
		}
		next := bytes.Index(data[1:], []byte(mark))
		if next < 0 {
			return records, true
		}
		data, damaged = data[1+next:], true
	}
}

func decodeFirst(data []byte) (r Record, ok bool) {
	if len(data) < bodyAt || string(data[:sumAt]) != mark {
		return r, false
	}
	length := int64(binary.LittleEndian.Uint32(data[lengthAt:]))
	if length < fixedBytes || length > int64(len(data)-bodyAt) {
		return r, false
	}
	body := data[bodyAt:][:length]
	messageAt := fixedBytes + int(body[fixedBytes-1])
	if messageAt > len(body) || checksum(data[lengthAt:bodyAt+len(body)]) != binary.LittleEndian.Uint32(data[sumAt:]) {
		return r, false
	}
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(body[8*i:])) }
	return Record{position: number(0), Number: number(1), Rows: number(2), Table: string(body[fixedBytes:messageAt]), Message: body[messageAt:]}, true
}
