import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** PostgreSQL's JDBC driver against a hub. The Go tests start the hub, and give its URL as the argument. */
public class Jdbc {
  static void expect(Object want, Object got) {
    if (!Objects.deepEquals(want, got)) throw new AssertionError("want " + want + ", got " + got);
  }

  static List<String> column(ResultSet rows, String name) throws SQLException {
    List<String> values = new ArrayList<>();
    while (rows.next()) values.add(rows.getString(name));
    return values;
  }

  public static void main(String[] arguments) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("Asia/Kolkata"));
    try (Connection c = DriverManager.getConnection(arguments[0])) {
      metadata(c);
      parameters(c);
      streamAndCancel(c);
    }
  }

  static void metadata(Connection c) throws SQLException {
    DatabaseMetaData m = c.getMetaData();
    expect(15, m.getDatabaseMajorVersion());
    expect(true, c.isValid(60));
    expect("public", c.getSchema());
    expect(List.of("fleet"), column(m.getCatalogs(), "TABLE_CAT"));
    expect(List.of("pg_catalog", "public"), column(m.getSchemas(), "TABLE_SCHEM"));
    expect(List.of("gpu_ops"), column(m.getTables(null, "public", "gpu\\_o%", new String[] {"TABLE"}), "TABLE_NAME"));
    ResultSet start = m.getColumns(null, null, "gpu_ops", "start_ns");
    expect(true, start.next());
    expect(Types.BIGINT, start.getInt("DATA_TYPE"));
    expect(false, start.getString("REMARKS").isEmpty());
    expect(true, column(m.getColumns(null, "public", "%", "%"), "TYPE_NAME").containsAll(List.of("uuid", "json", "_int8", "timestamp")));
    expect(true, column(m.getTypeInfo(), "TYPE_NAME").contains("float8"));
    expect(true, m.getSQLKeywords().contains("qualify"));
    expect(63, m.getMaxColumnNameLength());
    expect(Connection.TRANSACTION_READ_COMMITTED, c.getTransactionIsolation());
    expect(Connection.TRANSACTION_READ_COMMITTED, m.getDefaultTransactionIsolation());
    for (ResultSet none : List.of(
        m.getPrimaryKeys(null, "public", "gpu_ops"), m.getImportedKeys(null, "public", "gpu_ops"), m.getExportedKeys(null, "public", "gpu_ops"),
        m.getIndexInfo(null, "public", "gpu_ops", false, true), m.getBestRowIdentifier(null, "public", "gpu_ops", 0, true),
        m.getProcedures(null, null, "%"), m.getProcedureColumns(null, null, "%", "%"), m.getFunctions(null, null, "%"), m.getUDTs(null, null, "%", null))) {
      expect(false, none.next());
    }
    expect(true, column(m.getTablePrivileges(null, "public", "gpu_ops"), "PRIVILEGE").contains("SELECT"));
    ResultSetMetaData all = c.createStatement().executeQuery("SELECT run_id, name, start_ns, grid FROM (SELECT *, [1] AS grid FROM gpu_ops)").getMetaData();
    expect(List.of("uuid", "text", "int8", "_int4"), List.of(all.getColumnTypeName(1), all.getColumnTypeName(2), all.getColumnTypeName(3), all.getColumnTypeName(4)));
  }

  static void parameters(Connection c) throws SQLException {
    Object[] values = {true, 7, 1L << 60, 0.25, new BigDecimal("12.345"), "it's é", new byte[] {0, -1}, new UUID(1, 2), LocalDate.of(2026, 3, 1),
        LocalDateTime.of(2026, 3, 1, 10, 0, 0, 1000), OffsetDateTime.of(2026, 3, 1, 10, 0, 0, 0, ZoneOffset.UTC)};
    for (Object value : values) {
      PreparedStatement echo = c.prepareStatement("SELECT ?");
      for (int run = 0; run < 7; run++) { // the driver changes to the binary format after five
        echo.setObject(1, value);
        ResultSet row = echo.executeQuery();
        row.next();
        expect(value, value instanceof byte[] ? row.getBytes(1) : row.getObject(1, value.getClass()));
      }
    }
    PreparedStatement query = c.prepareStatement("SELECT name, stream FROM gpu_ops WHERE arrived > ? AND start_ns = ANY(?) AND name <> coalesce(?, '')");
    query.setTimestamp(1, Timestamp.valueOf("2020-01-01 00:00:00"));
    query.setArray(2, c.createArrayOf("int8", new Long[] {30L, 40L}));
    query.setNull(3, Types.VARCHAR);
    ResultSet row = query.executeQuery();
    expect(true, row.next());
    expect("relu", row.getString(1));
    expect(null, row.getObject(2));
    PreparedStatement same = c.prepareStatement("SELECT TIMESTAMP '2026-03-01 10:00:00' AS t WHERE t = ?");
    same.setTimestamp(1, Timestamp.valueOf("2026-03-01 10:00:00"));
    expect(List.of("2026-03-01 10:00:00"), column(same.executeQuery(), "t"));
  }

  static void streamAndCancel(Connection c) throws SQLException {
    c.setAutoCommit(false);
    c.setReadOnly(true);
    try (Statement s = c.createStatement()) {
      s.setFetchSize(1000);
      ResultSet rows = s.executeQuery("FROM range(1000000000000000)");
      for (long n = 0; n < 20_500; n++) expect(n, rows.next() ? rows.getLong(1) : null);
    }
    c.commit();
    try (Statement s = c.createStatement()) {
      s.setQueryTimeout(1);
      s.executeQuery("SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1");
      throw new AssertionError("the query was not cancelled");
    } catch (SQLException e) {
      expect("57014", e.getSQLState());
    }
    c.rollback();
    expect(List.of("3"), column(c.createStatement().executeQuery("SELECT count(*) AS n FROM gpu_ops"), "n"));
  }
}
