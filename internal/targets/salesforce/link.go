package salesforce

import (
	"context"
	"net/url"
)

// findRecordURL returns the ID as a path, which the org redirects to the record in the user's interface.
func (o *Org) findRecordURL(ctx context.Context, _, id string) (string, error) {
	session, err := o.client.Session(ctx)
	if err != nil {
		return "", err
	}
	return session.URL + "/" + url.PathEscape(id), nil
}
