package access

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Limits on links that are neither used nor expired.
const (
	maxLinksPerUser = 64
	maxLinks        = 10_000
)

// Invitation is what a one-time link stands for.
type Invitation struct {
	User User
	// Workspace is empty for the console.
	Workspace types.NamespacedName
	// Challenge is set if this is no link, but a code for the CLI that knows its verifier.
	Challenge string
	// Path is where the browser goes once it is signed in.
	Path string
}

type pendingLink struct {
	Invitation

	expires time.Time
}

// Links holds one-time links. They are only in memory, so that a restart cannot revive a used one.
type Links struct {
	lifetime time.Duration

	mu      sync.Mutex
	pending map[[sha256.Size]byte]pendingLink
}

func NewLinks(lifetime time.Duration) *Links {
	return &Links{lifetime: lifetime, pending: map[[sha256.Size]byte]pendingLink{}}
}

// Issue returns a new link's token. It fails only if too many are pending.
func (l *Links) Issue(invitation Invitation) (token string, expires time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, own := time.Now(), 0
	for key, link := range l.pending {
		if !now.Before(link.expires) {
			delete(l.pending, key)
		} else if link.User.Name == invitation.User.Name {
			own++
		}
	}
	if own >= maxLinksPerUser || len(l.pending) >= maxLinks {
		return "", expires, fmt.Errorf("a user may have %d unused links, and the hub %d; use one, or wait %s for them to expire", maxLinksPerUser, maxLinks, l.lifetime)
	}
	token, expires = rand.Text(), now.Add(l.lifetime)
	l.pending[sha256.Sum256([]byte(token))] = pendingLink{invitation, expires}
	return token, expires, nil
}

// Redeem uses a link up. It fails if the link is unknown, used, expired or for another workspace.
func (l *Links) Redeem(token string, workspace types.NamespacedName) (Invitation, bool) {
	key := sha256.Sum256([]byte(token))
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.pending, key)
	return l.find(key, workspace)
}

// Peek is [Links.Redeem], but leaves the link unused.
func (l *Links) Peek(token string, workspace types.NamespacedName) (Invitation, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.find(sha256.Sum256([]byte(token)), workspace)
}

func (l *Links) find(key [sha256.Size]byte, workspace types.NamespacedName) (Invitation, bool) {
	link, found := l.pending[key]
	if !found || link.Workspace != workspace || !time.Now().Before(link.expires) {
		return Invitation{}, false
	}
	return link.Invitation, true
}
