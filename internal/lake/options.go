package lake

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Options configures a Lake. Without a URL, a hub has none.
type Options struct {
	// URL is s3://BUCKET or s3://BUCKET/FOLDER.
	URL string
	// Site is the hub's name in the lake. If it is empty, that is the data folder's site.
	Site string
	// Every is the time between rounds.
	Every time.Duration
	// Grace is how long a replaced file stays for the queries that still read it.
	Grace time.Duration
	Store Store
}

// Store is the address of an S3 service, and the only credentials that are used for it.
type Store struct {
	// Endpoint is a URL. If it is empty, the service is Amazon's.
	Endpoint, Region                   string
	AccessKey, SecretKey, SessionToken string
}

// StoreFromEnvironment reads the variables that Amazon's own tools do.
func StoreFromEnvironment(getenv func(string) string) Store {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	return Store{
		Endpoint: cmp.Or(get("AWS_ENDPOINT_URL_S3"), get("AWS_ENDPOINT_URL")), Region: cmp.Or(get("AWS_REGION"), get("AWS_DEFAULT_REGION")),
		AccessKey: get("AWS_ACCESS_KEY_ID"), SecretKey: get("AWS_SECRET_ACCESS_KEY"), SessionToken: get("AWS_SESSION_TOKEN"),
	}
}

// lazyPattern compiles a pattern at its first use. Those with counted repeats take long to compile, which every command
// would pay at its start.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const sitePattern = `[a-z0-9][a-z0-9_-]{0,62}`

var (
	siteName = lazyPattern(`^` + sitePattern + `$`)
	// lakeURL allows only characters that no engine escapes or treats specially in a path.
	lakeURL = lazyPattern(`^[sS]3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:/[\w=-][\w.=-]*)*)/*$`)
)

// Validate checks the options. Its errors name the flags of `serve`, and quote nothing that could hold a secret.
func (o Options) Validate() error {
	if o.URL == "" {
		return nil
	}
	_, _, urlErr := o.location()
	_, endpointErr := o.Store.endpoint()
	switch {
	case urlErr != nil || endpointErr != nil:
		return cmp.Or(urlErr, endpointErr)
	case o.Store.AccessKey == "" || o.Store.SecretKey == "":
		return errors.New("--lake needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment")
	case o.Site != "" && !siteName().MatchString(o.Site):
		return fmt.Errorf("--lake-site %q must be a short name of lower-case letters, digits, - and _", o.Site)
	case o.Every < time.Second || o.Grace < time.Second:
		return errors.New("--lake-every and --lake-grace must be at least 1s")
	}
	return nil
}

// location splits the URL. The prefix is empty, or ends in a slash.
func (o Options) location() (bucket, prefix string, err error) {
	match := lakeURL().FindStringSubmatch(strings.TrimSpace(o.URL))
	if match == nil {
		return "", "", errors.New("--lake must be s3://BUCKET or s3://BUCKET/FOLDER, of letters, digits and . _ - =; the store's own address goes in AWS_ENDPOINT_URL")
	}
	return match[1], strings.TrimPrefix(match[2]+"/", "/"), nil
}

func (s Store) endpoint() (*url.URL, error) {
	u, err := url.Parse(cmp.Or(s.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be a URL such as https://s3.example:9000, without credentials or a path")
	}
	return u, nil
}
