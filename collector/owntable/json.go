package owntable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// readJSON reads a list of objects, or objects that follow each other as in JSON Lines. Each key is a column.
func readJSON(content []byte) (*sheet, error) {
	s, byKey := &sheet{unit: "row", pointIsDecimal: true}, map[string]*column{}
	d := json.NewDecoder(bytes.NewReader(content))
	isList := bytes.TrimSpace(content)[0] == '['
	if isList {
		_, _ = d.Token() // the bracket that was just seen
	}
	for d.More() {
		s.places = append(s.places, len(s.places)+1)
		if err := s.readObject(d, byKey); err != nil {
			return nil, fmt.Errorf("row %d: %w", len(s.places), err)
		}
	}
	if isList {
		if _, err := d.Token(); err != nil {
			return nil, fmt.Errorf("the list does not end after row %d: %w", len(s.places), err)
		}
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("something other than an object follows row %d", len(s.places))
	}
	if len(s.columns) == 0 {
		return nil, errors.New("it has no object with a key, and so no columns")
	}
	return s, nil
}

// readObject reads the last of the sheet's rows. A nested value stays JSON text.
func (s *sheet) readObject(d *json.Decoder, byKey map[string]*column) error {
	rows := len(s.places)
	if start, err := d.Token(); err != nil {
		return err
	} else if start != json.Delim('{') {
		return errors.New(`each row must be an object, such as {"user_name": "ann", "team": "vision"}`)
	}
	for _, c := range s.columns {
		c.cells = append(c.cells, "")
	}
	for seen := map[string]bool{}; d.More(); {
		token, err := d.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := d.Decode(&value); err != nil {
			return err
		}
		key, _ := token.(string)
		if seen[key] {
			return fmt.Errorf("it has the key %.40q twice", key)
		}
		if seen[key] = true; byKey[key] == nil {
			if err := checkSize(int64(rows), int64(len(s.columns)+1)); err != nil {
				return err
			}
			byKey[key] = &column{title: key, cells: make([]string, rows)}
			s.columns = append(s.columns, byKey[key])
		}
		switch c := byKey[key]; value[0] {
		case 'n':
		case '"':
			err = json.Unmarshal(value, &c.cells[rows-1])
			c.quoted = c.quoted || c.cells[rows-1] != ""
		default:
			var compact bytes.Buffer
			err = json.Compact(&compact, value)
			c.cells[rows-1] = compact.String()
		}
		if err != nil {
			return err
		}
	}
	if _, err := d.Token(); err != nil {
		return fmt.Errorf("the object does not end: %w", err)
	}
	return checkSize(int64(rows), int64(len(s.columns)))
}
