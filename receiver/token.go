package receiver

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"

	"tracefixd/setting"
)

const needsToken = "send receiver.token in the header Authorization: Bearer <token>"

// token checks senders. It compares digests, so that not even the secret's length shows in the time taken.
type token struct {
	required bool
	digest   [sha256.Size]byte
}

// newToken ignores space around the secret: one read from a file ends in a newline, which no header can carry.
func newToken(secret setting.Secret) token {
	return token{required: secret != "", digest: sha256.Sum256([]byte(strings.TrimSpace(string(secret))))}
}

// RequireToken lets through only requests that carry secret, if there is one. A browser asks its user for it as a password.
func RequireToken(key string, secret setting.Secret, next http.Handler) http.Handler {
	t := newToken(secret)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !t.admits(r.Header.Get("Authorization"), "") {
			w.Header().Set("WWW-Authenticate", `Basic realm="tracefixd", charset="UTF-8"`)
			http.Error(w, "send "+key+" as a bearer token, or as the password with any user name", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// admits takes the token as a bearer token, as the password of Basic (Langfuse), or as an API key (LangSmith).
func (t *token) admits(authorization, apiKey string) bool {
	if !t.required {
		return true
	}
	scheme, credential, _ := strings.Cut(authorization, " ")
	credential = strings.TrimSpace(credential)
	switch strings.ToLower(scheme) {
	case "bearer":
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(credential) // what is not base64 will not match
		_, credential, _ = strings.Cut(string(pair), ":")
	default:
		credential = ""
	}
	return t.is(credential) || t.is(apiKey)
}

func (t *token) is(credential string) bool {
	digest := sha256.Sum256([]byte(credential))
	return subtle.ConstantTimeCompare(digest[:], t.digest[:]) == 1 && credential != ""
}
