// Package hubspot is the target for a HubSpot account. It reads and writes
// records and their associations through the CRM's batch endpoints.
//
// It does not use the search API: the search index lags behind writes without
// a bound, so a search cannot prove that a record does not exist.
package hubspot

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"sync/atomic"

	"syncd/internal/config"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

const (
	defaultURL     = "https://api.hubapi.com"
	defaultVersion = "2026-09"
	batchSize      = 100
)

var versionPattern = regexp.MustCompile(`^\d{4}-\d{2}$`)

// An Account is one connection to HubSpot.
type Account struct {
	client  *httpapi.Client
	version string
	objects httpapi.SchemaCache[targets.Object]
	// sensitiveFields caches, by "object/sensitivity", the properties that Describe omits.
	sensitiveFields httpapi.SchemaCache[[]*targets.Field]
	externalOptions httpapi.SchemaCache[optionSet]
	// defaultTypes caches, by "from/to", the unlabelled association type of pairs not in standardRelations.
	defaultTypes httpapi.SchemaCache[associationType]
	// rejectsEmailUpsert is set once the account has rejected email as the key of an upsert.
	rejectsEmailUpsert atomic.Bool
}

var _ targets.Target = (*Account)(nil)

// New returns an Account. It sends no request. tokenStore persists rotated refresh
// tokens; if it is nil, they last as long as the Account.
func New(conn *config.Connection, tokenStore targets.TokenStore) (*Account, error) {
	origin, isSecure := httpapi.ParseOrigin(cmp.Or(conn.URL, defaultURL))
	version := cmp.Or(conn.APIVersion, defaultVersion)
	switch {
	case !isSecure:
		return nil, newConfigError("connection %s: url must be an https address; omit it to use %s",
			conn.Name, defaultURL)
	case !versionPattern.MatchString(version):
		return nil, newConfigError("connection %s: api_version %q must be a year and month, such as %s",
			conn.Name, version, defaultVersion)
	case conn.Token.IsSet() == conn.RefreshToken.IsSet():
		return nil, newConfigError("connection %s: set either token, or client_id, client_secret and refresh_token",
			conn.Name)
	}
	auth := &authenticator{conn: conn, origin: origin, version: version}
	auth.client = httpapi.New(conn, httpapi.Service{
		Authenticate:   auth.authenticate,
		ParseQuota:     parseQuota,
		ParseRateLimit: parseRateLimit,
		ClassifyError:  classifyError,
	})
	auth.refresher = httpapi.TokenRefresher{
		Client:   auth.client,
		Conn:     conn,
		TokenURL: origin + "/oauth/" + version + "/token",
		Store:    tokenStore,
		Vendor:   "hubspot",
	}
	return &Account{client: auth.client, version: version}, nil
}

// FetchIdentity returns the account's portal ID.
func (a *Account) FetchIdentity(ctx context.Context) (string, error) {
	session, err := a.client.Session(ctx)
	if err != nil {
		return "", err
	}
	return session.Identity, nil
}

// Capabilities reports that an account has a daily API quota. HubSpot does not state it to an OAuth app.
func (a *Account) Capabilities() targets.Capabilities {
	return targets.Capabilities{
		Quota: a.client.Quota, ExpireSchemas: a.expireSchemas, ExpireIdentity: a.client.ExpireSession,
		ListKeys: a.listKeys, FindRecordURL: a.findRecordURL,
	}
}

func (a *Account) expireSchemas() {
	a.objects.Expire()
	a.sensitiveFields.Expire()
	a.externalOptions.Expire()
}

// Close closes the account's idle connections.
func (a *Account) Close() error {
	a.client.Close()
	return nil
}

func (a *Account) buildBatchPath(object string, action batchAction) string {
	return "/crm/objects/" + a.version + "/" + object + "/batch/" + string(action)
}

// A paging holds the cursor of a response's next page. After is empty on the last page.
type paging struct {
	Next struct {
		After string `json:"after"`
	} `json:"next"`
}

// get decodes the response to a GET of path into response.
func (a *Account) get(ctx context.Context, path string, response any) error {
	req := httpapi.Request{Effect: httpapi.RetriedRead, Method: http.MethodGet, Path: path}
	return a.client.Do(ctx, req, httpapi.DecodeInto(response))
}

// post sends req as a POST and decodes the body into response, unless that is nil.
func (a *Account) post(ctx context.Context, req httpapi.Request, response any) error {
	var handle func(*httpapi.Response) error
	if response != nil {
		handle = httpapi.DecodeInto(response)
	}
	req.Method = http.MethodPost
	err := a.client.Do(ctx, req, handle)
	a.invalidateSchemas(err)
	return err
}

// invalidateSchemas drops the cached properties if err suggests that they are stale.
func (a *Account) invalidateSchemas(err error) {
	a.objects.InvalidateOnConfigError(err)
	a.sensitiveFields.InvalidateOnConfigError(err)
}
