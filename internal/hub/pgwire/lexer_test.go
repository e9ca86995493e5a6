package pgwire

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
)

func TestSemicolonsInStringsNamesAndCommentsEndNoStatement(t *testing.T) {
	want := []string{`SELECT 'a;''b', E'\';', $x$;$$;$x$, "c;""d", a$b$`, " /* ; /* ; */ ; */ FROM -- ;\nt", ` SELECT '\'`, " SELECT 'open;"}
	var got []string
	for _, statement := range splitStatements(lex(";" + strings.Join(want, ";;"))) {
		got = append(got, statement.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRewritingLeavesStringsAndOtherNamesAlone(t *testing.T) {
	const query = `SELECT 'public.a::regclass', t.public.x, "Public".y, '{a}', '\x00', $$ COLLATE x $$ FROM fleet.t WHERE a LIKE 'b' || c`
	if got := rewrite(lex(query), "fleet", true).String(); got != query {
		t.Errorf("got %s", got)
	}
}

func FuzzLexAndRewrite(f *testing.F) {
	f.Add(`SELECT c.oid::pg_catalog.regclass, '{a,"b"}'::text[], E'\'' FROM x, string_to_array(a, b) s) /* open`)
	f.Add(`a OPERATOR(pg_catalog.~) $1 COLLATE "C" LIKE $a$ CAST('`)
	f.Fuzz(func(t *testing.T, sql string) {
		ts := lex(sql)
		rest, found := strings.CutPrefix(sql, ts.String())
		if !found || spaceLength(rest) != len(rest) {
			t.Fatalf("the tokens make %q", ts)
		}
		if rewritten := rewrite(ts, "fleet", true).String(); utf8.ValidString(sql) && !utf8.ValidString(rewritten) {
			t.Errorf("rewriting gives %q", rewritten)
		}
	})
}

func FuzzArguments(f *testing.F) {
	f.Add(uint8(7), false, false, []byte("-1.5e-7"))
	f.Add(uint8(0), true, false, []byte(`{"a\"",NULL}`))
	f.Add(uint8(7), true, true, []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06\xa4\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x00"))
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, number uint8, array, binary bool, value []byte) {
		format := map[bool]wire.FormatCode{false: wire.TextFormat, true: wire.BinaryFormat}[binary]
		text, _, err := valueType{&pgTypes[int(number)%len(pgTypes)], array}.argument(types, wire.NewParameter(types, format, value))
		if err == nil && text != nil && !utf8.ValidString(*text) {
			t.Errorf("DuckDB would get %q", *text)
		}
	})
}
