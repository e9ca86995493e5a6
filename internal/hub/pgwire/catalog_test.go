package pgwire_test

import (
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/collector/owntable"
	"github.com/gpudyno/gpudyno/internal/hubtest"
)

func TestTheCatalogGivesEachColumnTheTypeThatQueriesDoAndAComment(t *testing.T) {
	conn := startHub(t, nil).connect(t)
	tables, err := ask(t, conn, "SHOW TABLES")
	hubtest.Must(t, err)
	expect(t, conn, "SELECT tablename FROM pg_tables ORDER BY 1", tables)
	for table := range strings.SplitSeq(tables, "\n") {
		described, err := conn.Prepare(t.Context(), "", "FROM "+table)
		hubtest.Must(t, err)
		var want []string
		for _, field := range described.Fields {
			pgType, _ := conn.TypeMap().TypeForOID(field.DataTypeOID)
			want = append(want, field.Name+"|"+pgType.Name+"|t")
		}
		expect(t, conn, `SELECT attname, typname, col_description(attrelid, attnum) <> '' FROM pg_attribute JOIN pg_type ON oid = atttypid
			WHERE attrelid = '`+table+`'::regclass ORDER BY attnum`, strings.Join(want, "\n"))
	}
}

func TestTheCatalogAndPreparedStatementsFollowOwnTables(t *testing.T) {
	h := startHub(t, nil)
	conn, admin := h.connect(t), h.admin(t)
	save := func(content string) {
		table, err := owntable.Read(strings.NewReader(content), owntable.Options{})
		hubtest.Must(t, err)
		_, err = table.Save(t.Context(), admin, "teams", "teams.csv")
		hubtest.Must(t, err)
	}
	const listed = "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_name IN ('teams', 'budgets')"
	expect(t, conn, listed, "")
	save("team,budget\nvision,5\n")
	_, err := owntable.SaveView(t.Context(), admin, "budgets", "SELECT budget FROM teams")
	hubtest.Must(t, err)
	expect(t, conn, listed, "budgets|budget|bigint\nteams|team|text\nteams|budget|bigint")
	expect(t, conn, "FROM public.teams", "vision|5")
	_, err = conn.Prepare(t.Context(), "all", "FROM teams")
	hubtest.Must(t, err)

	save("team,budget\nspeech,6\n")
	var team string
	hubtest.Must(t, conn.QueryRow(t.Context(), "all").Scan(&team, nil))
	if team != "speech" {
		t.Errorf("after the rows were replaced, the team is %s", team)
	}
	save("lead,budget\nann,5\n")
	_, err = conn.Exec(t.Context(), "all")
	wantCode(t, err, "0A000", "prepare it again")

	save("team,share\nvision,0.5\n")
	expect(t, conn, listed, "teams|team|text\nteams|share|double precision")
	_, err = conn.Exec(t.Context(), "all")
	wantCode(t, err, "0A000", "prepare it again")
}

// These use the functions and the forms on which Grafana's query builder and DBeaver's navigator rely.
func TestQueriesInTheStyleOfGrafanaAndDBeaver(t *testing.T) {
	conn := startHub(t, nil).withOps(t).connect(t)
	const path = "string_to_array(current_setting('search_path'), ',')"
	const onPath = `quote_ident(table_schema) IN (SELECT CASE trim(s[i]) WHEN '"$user"' THEN user ELSE trim(s[i]) END
		FROM generate_series(array_lower(` + path + `, 1), array_upper(` + path + `, 1)) AS i, ` + path + ` s)`
	for _, c := range [][2]string{
		{"SELECT current_setting('server_version_num')::int / 100", "1500"},
		{"SELECT count(*) FROM pg_extension", "0"},
		{"SELECT quote_ident(table_name) FROM information_schema.tables WHERE table_name LIKE 'gpu\\_o%' AND " + onPath, "gpu_ops"},
		{`SELECT data_type FROM information_schema.columns WHERE column_name = 'start_ns' AND array_length(parse_ident('Public."gpu_ops"'), 1) = 2
			AND table_name = (parse_ident('Public."gpu_ops"'))[2]`, "bigint"},
		{`SELECT quote_ident('name'), quote_ident('select'), quote_ident('a "B"')`, `name|"select"|"a ""B"""`},
		{`SELECT floor(extract(epoch FROM arrived) / 60) * 60 > 1e9 AS "time", sum(duration_ns) FROM gpu_ops
			WHERE arrived BETWEEN '2020-01-01T00:00:00.123Z' AND '2999-01-01T00:00:00Z' GROUP BY 1`, "t|15"},
		{"SELECT db.datname FROM pg_catalog.pg_database db WHERE db.datallowconn", "fleet"},
		{`SELECT d.description FROM pg_catalog.pg_class c LEFT OUTER JOIN pg_catalog.pg_description d
			ON (d.objoid, d.objsubid, d.classoid) = (c.oid, 0, 'pg_class'::regclass) WHERE c.relname = 'jobs'`, "One row for each attempt of a job."},
		{"SELECT t.typname FROM pg_type t WHERE t.typinput = 'pg_catalog.array_in'::regproc AND t.typelem = 'bigint'::regtype", "_int8"},
		{"SELECT word FROM pg_catalog.pg_get_keywords() WHERE word LIKE 'sele%' AND word <> ALL ('{a,b c}'::text[])", "select"},
		{"SELECT DISTINCT a.attrelid::regclass FROM pg_attribute a WHERE a.attrelid = CAST('public.runs' AS regclass)", "runs"},
		{"SELECT i.*, pg_get_expr(i.indpred, i.indrelid, true), pg_stat_get_numscans(i.indexrelid) FROM pg_index i", ""},
		{"SELECT a.usename, a.state, a.pid = pg_backend_pid(), l.mode FROM pg_catalog.pg_stat_activity a LEFT JOIN pg_locks l USING (pid)", "ann|active|t|NULL"},
		{"SELECT pg_name FROM (SELECT 'pg_class' AS pg_name FROM gpu_ops) LIMIT 1", "pg_class"},
	} {
		expect(t, conn, c[0], c[1])
	}
}
