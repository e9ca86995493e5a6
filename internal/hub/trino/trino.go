// Package trino sends queries about all sites to a Trino that reads the lake. It holds users' SQL to what a hub's own
// allows: it only reads, only gpudyno's tables, and its result is limited.
package trino

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
	driver "github.com/trinodb/trino-go-client/trino"
)

// defaultName is that of the catalog and of the user, unless the URL gives others.
const defaultName = "gpudyno"

// attempts lets a request fail within seconds if Trino is down. The driver would try for longer than --sql-timeout, which
// would then take the blame.
const attempts = 6

// Client is safe for concurrent use.
type Client struct {
	db      *sql.DB
	catalog string
}

var catalogName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// Open returns a client of http[s]://[USER[:PASSWORD]@]HOST[/CATALOG], which finds tables in a schema. It makes no
// request, and its errors do not quote the URL.
func Open(address, schema string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return nil, errors.New("--trino must be a URL such as http://trino.example:8080, or https://USER:PASSWORD@trino.example/CATALOG")
	}
	c := &Client{catalog: cmp.Or(strings.ToLower(strings.Trim(u.Path, "/")), defaultName)}
	switch _, hasPassword := u.User.Password(); {
	case !catalogName.MatchString(c.catalog):
		return nil, errors.New("the path of --trino must be empty, or the name of a catalog")
	case hasPassword && u.Scheme != "https":
		return nil, errors.New("--trino has a password, which Trino accepts only over https")
	case u.User == nil:
		u.User = url.User(defaultName)
	}
	u.Path, u.RawPath, u.Fragment = "", "", ""
	connector, err := driver.NewConnector(&driver.Config{
		ServerURI: u.String(), Source: defaultName, Catalog: c.catalog, Schema: schema, TimeZone: "UTC", RequestRetryMaxAttempts: new(attempts),
		// Compressing a large result takes the coordinator twice as long as all else.
		HTTPClient: &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, IdleConnTimeout: time.Minute}},
	})
	if err != nil {
		return nil, err
	}
	c.db = sql.OpenDB(connector)
	return c, nil
}

// Close waits for the running queries.
func (c *Client) Close() { _ = c.db.Close() } // a connection holds nothing that could fail to close

// Scan runs one of our own queries. For each row, it fills the cells and calls use.
func (c *Client) Scan(ctx context.Context, query string, use func() error, cells ...any) error {
	return c.forEachRow(ctx, query, nil, func(rows *sql.Rows) error {
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		return use()
	})
}

// forEachRow first passes the columns to begin, unless that is nil. If it returns early, Trino stops the query.
func (c *Client) forEachRow(ctx context.Context, query string, begin func([]*sql.ColumnType), use func(*sql.Rows) error) error {
	rows, err := c.db.QueryContext(ctx, query)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	if begin != nil {
		columns, err := rows.ColumnTypes()
		if err != nil {
			return explain(err)
		}
		begin(columns)
	}
	for rows.Next() {
		if err := use(rows); err != nil {
			return err
		}
	}
	return explain(cmp.Or(rows.Err(), ctx.Err()))
}

// Sites says how fresh each site's tables are.
func (c *Client) Sites(ctx context.Context) (sites []schemas.SiteAge, err error) {
	var site string
	var asOf time.Time
	err = c.Scan(ctx, "SELECT site, with_timezone(as_of, 'UTC') FROM sites ORDER BY site", func() error {
		sites = append(sites, schemas.SiteAge{Site: site, AsOf: asOf.UTC(), LagS: max(0, time.Since(asOf).Seconds())})
		return nil
	}, &site, &asOf)
	if err != nil && ctx.Err() == nil {
		return nil, httpserver.Errorf(http.StatusFailedDependency, "read the lake's table sites: %v", err)
	}
	return sites, err
}

// column is wrong in a query's first line, which checkInputs has prefixed.
var column = regexp.MustCompile(`^(line \d+):\d+:`)

// explain tells a mistake in a query from a failure of Trino. The status is not 502, after which clients would run the
// query again and again.
func explain(err error) error {
	const maxLength = 4000 // Trino quotes whole values
	refusal, refused := errors.AsType[*driver.ErrTrino](err)
	switch {
	case err == nil:
		return nil
	case refused && refusal.ErrorType == "USER_ERROR":
		return badRequest("%.*s", maxLength, column.ReplaceAllString(refusal.Message, "$1:"))
	case refused:
		return httpserver.Errorf(http.StatusFailedDependency, "the query failed in Trino: %.*s", maxLength, refusal.Message)
	}
	return httpserver.Errorf(http.StatusFailedDependency, "ask Trino: %.*s", maxLength, strings.TrimPrefix(err.Error(), "trino: "))
}

func badRequest(format string, arguments ...any) error {
	return httpserver.Errorf(http.StatusBadRequest, format, arguments...)
}
