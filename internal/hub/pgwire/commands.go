package pgwire

import (
	"context"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/pkg/types"
)

// fixedSettings holds the settings that clients ask for. SET changes none of them. The time zone must stay UTC,
// or comparing now() with the tables' times, which are in UTC, would give wrong results.
var fixedSettings = map[string]string{
	"server_version": "15.0", "server_version_num": "150000", "server_encoding": "UTF8", "client_encoding": "UTF8",
	"TimeZone": "UTC", "DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "integer_datetimes": "on",
	"standard_conforming_strings": "on", "bytea_output": "hex", "extra_float_digits": "1", "search_path": "public",
	"transaction_isolation": "read committed", "default_transaction_isolation": "read committed",
	"transaction_read_only": "on", "default_transaction_read_only": "on", "is_superuser": "off",
	"max_identifier_length": "63", "max_index_keys": "32", "default_table_access_method": "heap", "lc_collate": "C", "lc_ctype": "C",
}

// reportedSettings returns the settings that a client is told when it logs in, beside those that the library adds.
func reportedSettings() wire.Parameters {
	reported := wire.Parameters{}
	for _, name := range []string{"TimeZone", "DateStyle", "IntervalStyle", "integer_datetimes", "standard_conforming_strings"} {
		reported[wire.ParameterStatus(name)] = fixedSettings[name]
	}
	return reported
}

func (s *session) settings() map[string]string {
	all := maps.Clone(fixedSettings)
	all["application_name"] = s.application
	return all
}

// command returns the statement for a command about the session, or nil if text is no such command.
// Each query sees the tables as they are when it starts, so a transaction decides only how long cursors live.
func (s *session) command(text tokens) *wire.PreparedStatement {
	answer := func(tag string, effect func(protocol *wire.Session)) *wire.PreparedStatement {
		return s.statement(func(ctx context.Context, writer wire.DataWriter, _ []wire.Parameter) error {
			if protocol, _ := wire.GetSession(ctx); effect != nil {
				effect(protocol)
			}
			return writer.Complete(tag)
		})
	}
	first, last := text.word(0), text[len(text)-1]
	switch first {
	case "begin", "start":
		return answer("BEGIN", func(*wire.Session) { s.transaction = types.ServerTransactionBlock })
	case "commit", "end", "rollback", "abort":
		tag := map[bool]string{true: "COMMIT", false: "ROLLBACK"}[first == "commit" || first == "end"]
		if text.word(1) == "to" || text.word(2) == "to" { // a savepoint
			return answer(tag, nil)
		}
		return answer(tag, func(protocol *wire.Session) {
			s.transaction = types.ServerIdle
			s.closeCursors(protocol, func(_ string, c *cursor) bool { return !c.held })
			s.closeEndedPortals(protocol)
		})
	case "set":
		if len(text) == 4 && text.word(1) == "application_name" {
			return answer("SET", func(*wire.Session) { s.application = last.value() })
		}
		return answer("SET", nil)
	case "reset", "savepoint", "release", "unlisten":
		return answer(strings.ToUpper(first), nil)
	case "close":
		return answer("CLOSE CURSOR", func(protocol *wire.Session) {
			s.closeCursors(protocol, func(name string, _ *cursor) bool { return last.word() == "all" || name == last.value() })
		})
	case "deallocate":
		if last.word() == "all" {
			return answer("DEALLOCATE ALL", func(protocol *wire.Session) { protocol.Statements.Close() })
		}
		return answer("DEALLOCATE", func(protocol *wire.Session) { _ = protocol.Statements.Delete(context.Background(), last.value()) })
	case "discard":
		if last.word() != "all" {
			return answer("DISCARD", nil)
		}
		return answer("DISCARD ALL", func(protocol *wire.Session) {
			protocol.Statements.Close()
			s.closeCursors(protocol, func(string, *cursor) bool { return true })
		})
	case "show":
		return s.show(text[1:])
	}
	return nil
}

// show returns nil for anything but a setting, which leaves SHOW TABLES to DuckDB.
func (s *session) show(words tokens) *wire.PreparedStatement {
	var asked string
	for _, word := range words {
		asked += word.value()
	}
	if asked == "transactionisolationlevel" {
		asked = "transaction_isolation"
	}
	for name := range s.settings() {
		if strings.EqualFold(name, asked) {
			return s.statement(func(_ context.Context, writer wire.DataWriter, _ []wire.Parameter) error {
				if err := writer.Row([]any{s.settings()[name]}); err != nil {
					return err
				}
				return writer.Complete("SHOW")
			}, wire.WithColumns(wire.Columns{{Name: name, Oid: pgtype.TextOID, Width: -1}}))
		}
	}
	return nil
}
