package swift

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const tokenLifetime = 24 * time.Hour

func (g *gateway) signIn(w http.ResponseWriter, r *http.Request) error {
	user, key := cmp.Or(r.Header.Get("X-Auth-User"), r.Header.Get("X-Storage-User")), cmp.Or(r.Header.Get("X-Auth-Key"), r.Header.Get("X-Storage-Pass"))
	if !g.Account.Is(user, key) {
		return refuse(http.StatusUnauthorized, "give the username and password of the gateway's Secret as X-Auth-User and X-Auth-Key")
	}
	storage := url.URL{Scheme: "http", Host: r.Host, Path: accountPath}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		storage.Scheme = "https"
	}
	token := g.token(g.Now().Add(tokenLifetime).Unix())
	w.Header().Set("X-Storage-Url", storage.String())
	w.Header().Set("X-Auth-Token", token)
	w.Header().Set("X-Storage-Token", token)
	w.Header().Set("X-Auth-Token-Expires", strconv.Itoa(int(tokenLifetime.Seconds())))
	return nil
}

// token is signed with the password, so a new password ends all tokens.
func (g *gateway) token(expires int64) string {
	mac := hmac.New(sha256.New, []byte(g.Account.Secret))
	fmt.Fprint(mac, "swift token ", expires)
	return fmt.Sprintf("%d_%x", expires, mac.Sum(nil))
}

func (g *gateway) signedIn(r *http.Request) bool {
	token := cmp.Or(r.Header.Get("X-Auth-Token"), r.Header.Get("X-Storage-Token"))
	text, _, _ := strings.Cut(token, "_")
	expires, err := strconv.ParseInt(text, 10, 64)
	return err == nil && g.Now().Unix() < expires && hmac.Equal([]byte(token), []byte(g.token(expires)))
}
