// Package salesforce is the target for a Salesforce org. It looks records up
// with SOQL inside composite requests (finder), and writes them through sObject
// Collections (writer) or Bulk API 2.0 (bulkWriter).
//
// A Bulk write has two phases. A bulkLoad uploads the rows to an open job, which
// applies nothing, and returns a commitToken. Committing the token closes the job,
// polls it and matches its result files to the rows (bulkResults).
package salesforce

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

const (
	defaultVersion = "66.0"
	// minVersion is the first API version that accepts Sforce-Duplicate-Rule-Header.
	minVersion = 52
	// statusUnrouted is returned by Salesforce's edge network while an org is being migrated.
	statusUnrouted = 420
)

var usagePattern = regexp.MustCompile(`(?:^|[ ,;])api-usage=(\d{1,15})/(\d{1,15})`)

// lenientJSON accepts a string that the org truncated within a character, and duplicate names.
var lenientJSON = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// An Org is one connection to Salesforce.
type Org struct {
	client *httpapi.Client
	// basePath is the URL path of the configured API version, such as /services/data/v66.0.
	basePath  string
	describes httpapi.SchemaCache[objectDescribe]
}

var _ targets.Target = (*Org)(nil)

// New returns an Org that has made no request yet. tokenStore persists rotated
// refresh tokens; if it is nil, they are kept only in memory.
func New(conn *config.Connection, tokenStore targets.TokenStore) (*Org, error) {
	origin, ok := httpapi.ParseOrigin(conn.URL)
	if !ok {
		return nil, fault.New(fault.Config, "",
			"connection %s: url must be the org's address, such as https://acme.my.salesforce.com", conn.Name)
	}
	version, err := strconv.Atoi(strings.TrimSuffix(cmp.Or(conn.APIVersion, defaultVersion), ".0"))
	if err != nil || version < minVersion {
		return nil, fault.New(fault.Config, "", "connection %s: api_version %q must be %d.0 or later, such as %s",
			conn.Name, conn.APIVersion, minVersion, defaultVersion)
	}
	auth := &authenticator{conn: conn, origin: origin}
	auth.client = httpapi.New(conn, httpapi.Service{
		Authenticate:      auth.authenticate,
		ParseQuota:        parseAPIUsage,
		ClassifyError:     classifyResponse,
		TransientStatuses: []int{statusUnrouted},
	})
	auth.refresher = httpapi.TokenRefresher{
		Client:   auth.client,
		Conn:     conn,
		TokenURL: origin + tokenPath,
		Store:    tokenStore,
		Vendor:   "salesforce",
	}
	return &Org{
		client:   auth.client,
		basePath: "/services/data/v" + strconv.Itoa(version) + ".0",
	}, nil
}

// FetchIdentity returns the org's ID.
func (o *Org) FetchIdentity(ctx context.Context) (string, error) {
	session, err := o.client.Session(ctx)
	if err != nil {
		return "", err
	}
	return session.Identity, nil
}

// Capabilities reports that an org has bulk loads, a daily API quota and merges.
func (o *Org) Capabilities() targets.Capabilities {
	return targets.Capabilities{
		CommitBulk: o.CommitBulk, Quota: o.client.Quota, ListKeys: o.listKeys, FindSurvivors: o.findSurvivors,
		ExpireSchemas: o.describes.Expire, ExpireIdentity: o.client.ExpireSession, FindRecordURL: o.findRecordURL,
	}
}

// Close releases the org's connections.
func (o *Org) Close() error {
	o.client.Close()
	return nil
}

// getJSON decodes the resource at path, which is relative to basePath, into response.
func (o *Org) getJSON(ctx context.Context, path string, response any) error {
	request := httpapi.Request{Effect: httpapi.RetriedRead, Method: http.MethodGet, Path: o.basePath + path}
	return o.client.Do(ctx, request, httpapi.DecodeInto(response))
}

// sendDataRequest sends a request that reads or writes records. A Config fault
// invalidates the cached describes, since the schema may have changed.
func (o *Org) sendDataRequest(ctx context.Context, request httpapi.Request, read func(*httpapi.Response) error) error {
	err := o.client.Do(ctx, request, read)
	o.describes.InvalidateOnConfigError(err)
	return err
}

// parseAPIUsage returns the daily API usage in the Sforce-Limit-Info header.
func parseAPIUsage(header http.Header) (used, limit int, ok bool) {
	match := usagePattern.FindStringSubmatch(strings.Join(header.Values("Sforce-Limit-Info"), ","))
	if match == nil {
		return 0, 0, false
	}
	used, _ = strconv.Atoi(match[1]) // the pattern allows only digits
	limit, _ = strconv.Atoi(match[2])
	return used, limit, limit > 0
}
