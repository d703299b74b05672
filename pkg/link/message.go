// Package link is the protocol between a hub and its agents: subjects, messages, and how an agent
// reaches and trusts the hub. docs/link.md describes it as a whole.
//
// Each member has one subject in each direction. Replies travel on those two as ordinary messages, so
// neither side ever publishes to an address that the other supplied.
package link

import (
	"strings"
	"time"
)

// Protocol is the version of the messages. Fields are added without changing it, and receivers ignore
// those they do not know.
const Protocol = 1

// Paths on the hub's port.
const (
	JoinPath = "/link/join"
	NATSPath = "/link/nats"
)

// Address is a member's identity on the link. NATS lets a connection use only the subjects of the
// address it signed in with. The key is part of it so that a connection that outlives its membership
// hears nothing meant for a later member of the same name.
type Address struct {
	Member    string
	PublicKey string
}

const (
	upPrefix   = "berth.up."
	downPrefix = "berth.down."
	// AllUpSubjects matches what every member sends.
	AllUpSubjects = upPrefix + "*.*"
)

// UpSubject is where the member publishes.
func (a Address) UpSubject() string { return upPrefix + a.Member + "." + a.PublicKey }

// DownSubject is where the member listens.
func (a Address) DownSubject() string { return downPrefix + a.Member + "." + a.PublicKey }

// Sender returns the address that an up subject belongs to.
func Sender(subject string) (Address, bool) {
	rest, isUp := strings.CutPrefix(subject, upPrefix)
	member, key, hasKey := strings.Cut(rest, ".")
	return Address{Member: member, PublicKey: key}, isUp && hasKey
}

// Message is the envelope of everything on the link. Exactly one of its pointers is set.
type Message struct {
	Protocol int `json:"protocol"`
	// Session is chosen by the hub in its Ack of a Hello. Messages of any other session are refused,
	// which keeps their order across restarts of either side without trusting a clock.
	Session string `json:"session,omitempty"`
	// Seq rises with each request of its sender. An Ack or a Receipt repeats its request's.
	Seq uint64 `json:"seq"`

	Hello    *Hello    `json:"hello,omitempty"`
	Sync     *Sync     `json:"sync,omitempty"`
	Ack      *Ack      `json:"ack,omitempty"`
	Delivery *Delivery `json:"delivery,omitempty"`
	Receipt  *Receipt  `json:"receipt,omitempty"`
}

// Hello asks the hub for a session. The agent then reports everything it holds, in pages.
type Hello struct {
	// ClusterID is the UID of the member's kube-system namespace.
	ClusterID         string `json:"clusterID"`
	AgentVersion      string `json:"agentVersion"`
	KubernetesVersion string `json:"kubernetesVersion"`
}

// Sync carries reports up. Without any it is a heartbeat.
type Sync struct {
	Reports []Report `json:"reports,omitempty"`
	// Gone lists objects that the member no longer has.
	Gone []Key `json:"gone,omitempty"`
	// Digest is set if no more is waiting to be sent. It covers every report of the session that still
	// stands, and the first one ends the session's resync.
	Digest *Digest `json:"digest,omitempty"`
	// SentAt is the member's clock. It is used only to warn of skew.
	SentAt time.Time `json:"sentAt"`
}

// Ack answers a Hello or a Sync, or a message that could not be read.
type Ack struct {
	// Refusal says why the request had no effect. The agent starts a new session after one.
	Refusal string `json:"refusal,omitempty"`
	// Resync is true if a new session is all that is needed.
	Resync bool `json:"resync,omitempty"`
	// Heartbeat, in the answer to a Sync, is how long the agent may wait with the next. See [Pace].
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
}

// Delivery carries items down. The hub sends a member one at a time.
type Delivery struct {
	Items []Item `json:"items"`
}

// Receipt answers a Delivery, with an outcome for each item in order.
type Receipt struct {
	Outcomes []Outcome `json:"outcomes"`
}

// Outcome is what became of one item.
type Outcome struct {
	// Failure says why the item was not stored or removed. The hub sends it again later.
	Failure string `json:"failure,omitempty"`
	// Absent confirms an order to delete: the member's API server has no such object.
	Absent bool `json:"absent,omitempty"`
}
