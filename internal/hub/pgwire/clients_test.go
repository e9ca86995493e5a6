package pgwire_test

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/hubtest"
)

// run runs a real client, which finds the hub in libpq's variables.
func (h testHub) run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	host, port, _ := net.SplitHostPort(h.address)
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Env = append(os.Environ(), "PGHOST="+host, "PGPORT="+port, "PGUSER=ann", "PGDATABASE=fleet", "PGPASSWORD="+hubtest.AdminToken, "PYTHONDONTWRITEBYTECODE=1")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, arguments, err, output)
	}
	return string(output)
}

func named(t *testing.T, variable, what string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("set %s to %s", variable, what)
	}
	return os.Getenv(variable)
}

func TestPsql(t *testing.T) {
	hubtest.NeedProgram(t, "psql")
	h := startHub(t, nil).withOps(t)
	for command, want := range map[string]string{
		`SELECT name, count(*) FROM gpu_ops GROUP BY name ORDER BY name`: "gemm|2\nrelu|1\n",
		`\d`:              "public|gpu_samples|table|ann\n",
		`\dt+ job?`:       "|One row for each attempt of a job.\n",
		`\d gpu_ops`:      "\nstart_ns|bigint|||\n",
		`\d+ public.runs`: "\nrun_id|uuid||||plain|||Unique id of the run\n",
		`\copy (SELECT 1 AS a) TO STDOUT CSV HEADER`: "a\n1\n",
		`\l`:                        "fleet|ann|UTF8|",
		`\dn`:                       "public|ann\n",
		`\du`:                       "ann|",
		`\echo :SERVER_VERSION_NUM`: "150000\n",
		`EXPLAIN SELECT 1`:          "physical_plan|",
	} {
		if got := h.run(t, "psql", "-XAt", "-v", "FETCH_COUNT=1", "-c", command); !strings.Contains(got, want) {
			t.Errorf("%s prints %q, want %q in it", command, got, want)
		}
	}
}

func TestPsycopgPandasAndSQLAlchemy(t *testing.T) {
	python := named(t, "GPUDYNO_TEST_SQL_PYTHON", "a Python with pytest, psycopg, psycopg2, pandas and SQLAlchemy")
	startHub(t, nil).withOps(t).run(t, python, "-m", "pytest", "-q", "--tb=short", "-W", "error::sqlalchemy.exc.SAWarning", "-p", "no:cacheprovider", "testdata/test_clients.py")

	cert, key := hubtest.NewCertificate(t)
	encrypted := startHub(t, func(o *hub.Options) { o.TLSCert, o.TLSKey = cert, key })
	encrypted.run(t, python, "-c", "import psycopg, sys; psycopg.connect(sslmode='verify-full', sslrootcert=sys.argv[1]).cancel_safe()", cert)
}

func TestJDBC(t *testing.T) {
	driver := named(t, "GPUDYNO_TEST_JDBC", "the jar of PostgreSQL's JDBC driver")
	h := startHub(t, nil).withOps(t)
	h.run(t, "java", "-cp", driver, "testdata/Jdbc.java", "jdbc:postgresql://"+h.address+"/fleet?user=ann&password="+hubtest.AdminToken)
}
