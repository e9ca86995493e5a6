package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// requestTimeout ends a request to a store that has stopped answering. An upload gets more for its size.
	requestTimeout = 2 * time.Minute
	slowestUpload  = 100 << 10 // bytes per second
	// attempts is low, because the next round tries again.
	attempts = 3
)

// The names of an object's metadata. keyHeader repeats the object's key, which shows that gpudyno wrote this object: a
// copy that someone made of it has another key. aboutHeader has what a state says about a Parquet file.
const (
	keyHeader   = "Gpudyno-Key"
	aboutHeader = "Gpudyno-About"
)

var (
	errNotFound = errors.New("there is no such object")
	errChanged  = errors.New("another hub has changed it")
)

// bucket is the lake's folder in a store. Keys are relative to that folder. Its errors have no credentials in them.
type bucket struct {
	client       *minio.Client
	name, prefix string
	store        Store
}

func openBucket(o Options) (b *bucket, err error) {
	b = &bucket{store: o.Store}
	if b.name, b.prefix, err = o.location(); err != nil {
		return nil, err
	}
	endpoint, err := o.Store.endpoint()
	if err != nil {
		return nil, err
	}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(o.Store.AccessKey, o.Store.SecretKey, o.Store.SessionToken),
		Secure: endpoint.Scheme == "https", Region: o.Store.Region, MaxRetries: attempts,
	})
	return b, err
}

func (b *bucket) url(key string) string { return "s3://" + b.name + "/" + b.prefix + key }

// describe returns nil for nil.
func (b *bucket) describe(verb, key string, err error) error {
	switch response := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case response.Code == "NoSuchKey":
		err = errNotFound
	case response.Code == "NoSuchBucket":
		err = errors.New("the bucket does not exist; create it")
	case response.StatusCode == http.StatusPreconditionFailed:
		err = errChanged
	default:
		// A store's answer may quote the request.
		text := err.Error()
		for _, secret := range []string{b.store.SessionToken, b.store.SecretKey, b.store.AccessKey} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "…")
			}
		}
		err = errors.New(text)
	}
	return fmt.Errorf("%s %s: %w", verb, b.url(key), err)
}

// list returns the objects whose keys start with a prefix.
func (b *bucket) list(ctx context.Context, prefix string) (map[string]minio.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	objects := map[string]minio.ObjectInfo{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, b.describe("list", prefix, object.Err)
		}
		objects[strings.TrimPrefix(object.Key, b.prefix)] = object
	}
	// A listing that is cancelled can end without an error.
	return objects, b.describe("list", prefix, ctx.Err())
}

func (b *bucket) read(ctx context.Context, key string) (content []byte, etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err == nil {
		defer body.Close()
		content, err = io.ReadAll(body)
	}
	return content, info.ETag, b.describe("read", key, err)
}

// metadata returns nil for an object that gpudyno did not write.
func (b *bucket) metadata(ctx context.Context, key string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := b.client.StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{})
	if err != nil || info.UserMetadata[keyHeader] != key {
		return nil, b.describe("look up", key, err)
	}
	return info.UserMetadata, nil
}

// upload sends an object in one request, because a kill would leave the pieces of a multipart upload in the store.
func (b *bucket) upload(ctx context.Context, key string, content io.ReadSeeker, size int64, options minio.PutObjectOptions) (etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+time.Duration(size/slowestUpload)*time.Second)
	defer cancel()
	if options.UserMetadata == nil {
		options.UserMetadata = map[string]string{}
	}
	options.UserMetadata[keyHeader] = key
	options.DisableMultipart, options.SendContentMd5, options.DisableContentSha256 = true, true, true
	info, err := b.client.PutObject(ctx, b.name, b.prefix+key, content, size, options)
	return info.ETag, b.describe("write", key, err)
}

func (b *bucket) write(ctx context.Context, key string, content []byte) error {
	_, err := b.upload(ctx, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	return err
}

// replace writes an object only if it still has an ETag or, if that is empty, does not exist. Otherwise it returns
// errChanged.
func (b *bucket) replace(ctx context.Context, key, etag string, content []byte) (newETag string, err error) {
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	return b.upload(ctx, key, bytes.NewReader(content), int64(len(content)), options)
}

func (b *bucket) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.describe("delete", key, b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{}))
}
