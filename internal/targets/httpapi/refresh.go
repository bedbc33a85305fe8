package httpapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"golang.org/x/oauth2"

	"syncd/internal/config"
	"syncd/internal/targets"
)

// A TokenRefresher runs OAuth's refresh grant. It is not safe for concurrent use.
type TokenRefresher struct {
	Client   *Client
	Conn     *config.Connection
	TokenURL string
	// Store persists rotated refresh tokens, under keys that begin with Vendor.
	// If it is nil, they last as long as the TokenRefresher.
	Store  targets.TokenStore
	Vendor string

	// familyID is the key in Store of the configured token's successors.
	familyID string
	// unsavedToken is a rotated token that has not been written to Store.
	unsavedToken string
}

// FamilyID identifies the configured refresh token that the last Refresh started
// from. It does not change when the token is rotated.
func (r *TokenRefresher) FamilyID() string { return r.familyID }

// Refresh fetches an access token with the newest successor of the configured refresh token.
func (r *TokenRefresher) Refresh(ctx context.Context) (*oauth2.Token, error) {
	configuredToken, err := r.Client.RevealSecret("refresh_token", r.Conn.RefreshToken)
	if err != nil {
		return nil, err
	}
	clientSecret, err := r.Client.RevealSecret("client_secret", r.Conn.ClientSecret)
	if err != nil {
		return nil, err
	}
	// The key is a hash of the configured token, so that a newly configured one ignores what is stored.
	familyID := fmt.Sprintf("%s/%.16x", r.Vendor, sha256.Sum256([]byte(configuredToken)))
	if familyID != r.familyID {
		r.familyID, r.unsavedToken = familyID, ""
	}

	// The request may revoke the old token, so its response must be awaited and stored.
	// ctx still limits the wait for the Store's lock.
	grantCtx := context.WithoutCancel(ctx)
	var token *oauth2.Token
	rotateToken := func(storedToken string) (string, error) {
		var err error
		token, err = r.runGrant(grantCtx, clientSecret, cmp.Or(r.unsavedToken, storedToken, configuredToken))
		if err != nil || token.RefreshToken == configuredToken {
			return storedToken, err
		}
		r.unsavedToken = token.RefreshToken
		return token.RefreshToken, nil
	}
	if r.Store == nil {
		_, err = rotateToken("")
		return token, err
	}
	err = r.Store.UpdateToken(ctx, r.familyID, rotateToken)
	if err == nil {
		r.unsavedToken = ""
	}
	return token, err
}

func (r *TokenRefresher) runGrant(ctx context.Context, clientSecret, refreshToken string) (*oauth2.Token, error) {
	app := oauth2.Config{
		ClientID:     r.Conn.ClientID,
		ClientSecret: clientSecret,
		Endpoint:     oauth2.Endpoint{TokenURL: r.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
	}
	grant := func(ctx context.Context) (*oauth2.Token, error) {
		return app.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	}
	return r.Client.FetchToken(ctx, grant, clientSecret, refreshToken)
}
