package lake

import (
	"net/url"
	"strings"
	"testing"
	"time"
)

func validOptions() Options {
	return Options{URL: "s3://lake", Every: time.Minute, Grace: time.Hour, Store: Store{Endpoint: "http://127.0.0.1:1", AccessKey: "a", SecretKey: "s"}}
}

func TestURLsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{"s3://lake": "s3://lake/", "S3://lake/\r\n": "s3://lake/", "s3://my.lake/GPU/v=1//": "s3://my.lake/GPU/v=1/"} {
		o := validOptions()
		o.URL = typed
		b, err := openBucket(o)
		if must(t, err); b.url("") != want {
			t.Errorf("%q is %s", typed, b.url(""))
		}
	}
}

func TestBadOptionsAreNamedAndNotQuoted(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"--lake must be":              func(o *Options) { o.URL = "s3://key:hunter2@lake" },
		"goes in AWS_ENDPOINT_URL":    func(o *Options) { o.URL = "http://127.0.0.1:9000/lake" },
		"s3://BUCKET/FOLDER":          func(o *Options) { o.URL = "s3://lake/../other" },
		"without credentials":         func(o *Options) { o.Store.Endpoint = "http://key:hunter2@127.0.0.1" },
		"AWS_ENDPOINT_URL must be":    func(o *Options) { o.Store.Endpoint = "127.0.0.1:9000" },
		"needs AWS_ACCESS_KEY_ID and": func(o *Options) { o.Store.SecretKey = "" },
		"--lake-site":                 func(o *Options) { o.Site = "../east" },
		"at least 1s":                 func(o *Options) { o.Grace = 0 },
	} {
		o := validOptions()
		must(t, o.Validate())
		change(&o)
		err := o.Validate()
		if wantError(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	}
}

func FuzzLocation(f *testing.F) {
	f.Add("s3://lake/a/b/")
	f.Fuzz(func(t *testing.T, text string) {
		bucket, prefix, err := Options{URL: text}.location()
		if err != nil {
			return
		}
		if u, err := url.Parse("s3://" + bucket + "/" + prefix); err != nil || u.Host != bucket || u.JoinPath("x").Path != "/"+prefix+"x" {
			t.Errorf("%q gave %q and %q", text, bucket, prefix)
		}
	})
}
