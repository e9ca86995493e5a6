"""Python's PostgreSQL clients against a hub. The Go tests start the hub, and name it in PGHOST and its like."""

import datetime as dt
import math
import threading
import uuid
from decimal import Decimal

import pandas as pd
import psycopg
import psycopg2
import pytest
import sqlalchemy as sa

VALUES = [
    True,
    -(2**63),
    2**64 - 1,
    0.1,
    -math.inf,
    Decimal("-0.000000000000000000012345"),
    'it\'s \\ "é" $1 %; --',
    "",
    b"\x00\xff'\\",
    dt.date(2026, 3, 1),
    dt.time(23, 59, 59, 999999),
    dt.datetime(2026, 3, 1, 10, 0, 0, 123456),
    dt.datetime(2026, 3, 1, 10, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30))),
    dt.timedelta(days=-3, seconds=5, microseconds=7),
    uuid.UUID(int=7),
    [1, None, 2**40],
    [0.5, math.inf],
    [Decimal("1.25"), Decimal("100")],
    [uuid.UUID(int=7)],
    [dt.datetime(2026, 3, 1, 10)],
    None,
]
LONG_QUERY = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"


@pytest.fixture
def conn():
    with psycopg.connect() as connection:
        yield connection


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(request):
    engine = sa.create_engine(f"postgresql+{request.param}://", pool_pre_ping=True)
    yield engine
    engine.dispose()


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_comes_back_as_it_was_sent(conn, value, binary):
    assert conn.execute("SELECT %b" if binary else "SELECT %t", [value], binary=binary).fetchall() == [(value,)]


def test_a_parameter_can_be_a_functions_constant(conn):
    query = "SELECT round(1.2345, %s), quantile_cont(start_ns, %s), quantile_disc(start_ns, %s) FROM gpu_ops"
    assert conn.execute(query, [2, 0.25, [0.0, 1.0]]).fetchone() == (Decimal("1.23"), 15, [10, 30])


def test_a_list_of_bytes_is_compared_as_bytes(conn):
    assert conn.execute("SELECT %s = ANY(%s)", [b"\xff", [b"a", b"\xff"]]).fetchone() == (True,)


@pytest.mark.parametrize("form", ["text", "binary"])
def test_copy(conn, form):
    row = (1, "a\tb", None, [0.5], dt.datetime(2026, 3, 1))
    with conn.cursor().copy(f"COPY (SELECT %s, %s, %s, %s::DOUBLE[], %s FROM range(2)) TO STDOUT (FORMAT {form})", row) as copy:
        copy.set_types(["int4", "text", "text", "float8[]", "timestamp"])
        assert list(copy.rows()) == [row, row]


def test_psycopg2_puts_values_into_the_query():
    values = [True, 0.5, "it's \\ é", b"\x00\xff'\\", dt.datetime(2026, 3, 1, 10), dt.timedelta(days=2), ["a,b", None]]
    with psycopg2.connect() as connection, connection.cursor() as cursor:
        cursor.execute("SELECT " + ", ".join(["%s"] * len(values)), values)
        assert [bytes(v) if isinstance(v, memoryview) else v for v in cursor.fetchone()] == values
        cursor.execute("SELECT count(*) FROM gpu_ops WHERE name = ANY(%s) OR name IN %s", [[], ("gemm", "x")])
        assert cursor.fetchone() == (2,)


@pytest.mark.parametrize("binary", [False, True])
def test_nested_values_are_json(conn, binary):
    row = conn.execute("""SELECT {'a': [1, NULL]}, [[1], []], '{"b": 1}'::JSON, ['', 'NULL', NULL, '{"\\ }']""", binary=binary)
    assert row.fetchone() == ({"a": [1, None]}, [[1], []], {"b": 1}, ["", "NULL", None, '{"\\ }'])


def test_a_query_that_is_repeated_gets_prepared_and_outlasts_a_rollback(conn):
    query = "SELECT count(*) FROM gpu_ops WHERE name = ANY(%s) AND start_ns >= %s AND run = %s LIMIT %s"
    for _ in range(2):
        for start in range(8):
            assert conn.execute(query, [["gemm", "x"], start * 10, "train", 5]).fetchone() == (max(0, 2 - max(0, start - 1)),)
        with pytest.raises(psycopg.errors.UndefinedTable):
            conn.execute("FROM nowhere")
        conn.rollback()


def test_a_named_cursor_streams_a_result_without_end(conn):
    with conn.cursor("rows") as cursor:
        cursor.execute("SELECT range AS n FROM range(%s)", [10**15])
        assert cursor.description[0].name == "n"
        assert cursor.fetchmany(3) == [(0,), (1,), (2,)]
        assert conn.execute("SELECT 7").fetchone() == (7,)
        assert cursor.fetchmany(50_000)[-1] == (50_002,)


def test_cancel(conn):
    ended = threading.Event()

    def cancel():
        while not ended.wait(0.05):
            conn.cancel_safe()

    canceller = threading.Thread(target=cancel)
    conn.autocommit = True
    canceller.start()
    with pytest.raises(psycopg.errors.QueryCanceled, match="client's request"):
        try:
            conn.execute(LONG_QUERY)
        finally:
            ended.set()
            canceller.join()
    assert conn.execute("SELECT 1").fetchone() == (1,)


def test_pandas_reads_queries_and_tables(engine):
    query = sa.text("SELECT name, duration_ns, stream, now() AS t FROM public.gpu_ops WHERE start_ns > :t ORDER BY start_ns")
    ops = pd.read_sql(query, engine, params={"t": 10})
    assert ops.name.tolist() == ["gemm", "relu"]
    assert ops.duration_ns.dtype == "int64"
    assert ops.stream.isna().all()
    assert str(ops.t.dt.tz) == "UTC"
    assert sorted(pd.read_sql_table("gpu_ops", engine).start_ns) == [10, 20, 30]
    with engine.connect().execution_options(stream_results=True) as connection:
        assert [len(part) for part in pd.read_sql("FROM range(2500)", connection, chunksize=1000)] == [1000, 1000, 500]


def test_sqlalchemy_reflects_every_table(engine):
    inspector = sa.inspect(engine)
    assert inspector.get_schema_names() == ["public"]
    assert inspector.get_view_names() == []
    assert not inspector.has_table("nowhere")
    metadata = sa.MetaData()
    metadata.reflect(engine)
    ops = metadata.tables["gpu_ops"]
    assert isinstance(ops.c.start_ns.type, sa.BIGINT)
    assert ops.comment and ops.c.start_ns.comment
    with engine.connect() as connection:
        assert set(metadata.tables) == set(connection.scalars(sa.text("SHOW TABLES")))
        for table in metadata.tables.values():
            assert list(connection.execute(table.select().limit(1)).keys()) == table.c.keys()
        total = sa.select(sa.func.sum(ops.c.duration_ns)).where(ops.c.name.in_(["gemm"]), ops.c.arrived > dt.datetime(2020, 1, 1))
        assert connection.scalar(total) == 10
