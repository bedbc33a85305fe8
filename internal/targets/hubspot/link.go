package hubspot

import (
	"context"
	"net/url"
	"strings"
)

// recordPageTypeIDs has the type IDs of the standard objects that have a record page.
var recordPageTypeIDs = map[string]string{"contacts": "0-1", "companies": "0-2", "deals": "0-3", "tickets": "0-5"}

func (a *Account) findRecordURL(ctx context.Context, object, id string) (string, error) {
	typeID, ok := recordPageTypeIDs[strings.ToLower(object)]
	if !ok {
		return "", nil
	}
	portalID, err := a.FetchIdentity(ctx)
	if err != nil {
		return "", err
	}
	return url.JoinPath("https://app.hubspot.com/contacts", portalID, "record", typeID, url.PathEscape(id))
}
