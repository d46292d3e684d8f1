// Package protocol defines what an agent and its gateway say to each other. docs/dev/protocol.md describes it.
//
// Additions keep the version, and any other change takes a new path prefix. A reply can be lost after its commit, so
// every section of a sync must be safe to send again. Policies are ordered by when they were issued, because serials
// repeat after a restore.
package protocol

import (
	"crypto/ed25519"
	"encoding/json"
	"time"
)

// Version is the protocol's version, which every path starts with.
const Version = 1

// VersionHeader carries Version on every reply of a gateway.
const VersionHeader = "Edge-Protocol"

// The device routes. Each takes a POST signed by the device's key.
const (
	EnrollPath = "/v1/enroll"
	SyncPath   = "/v1/sync"
	WatchPath  = "/v1/watch"
	ForkPath   = "/v1/fork"
)

// Limits on one request.
const (
	MaxBody      = 4 << 20  // a sync, before and after decompression
	MaxSmallBody = 64 << 10 // any other request
	MaxRecords   = 2000
	MaxMarks     = 32
	MaxName      = 256 // bytes in a name, such as a device's or an owner's
)

// WatchTime is the longest that the gateway holds a watch. Load balancers commonly cut idle connections at 60 s.
const WatchTime = 50 * time.Second

// Heartbeat is the longest that a device in reach of its gateway goes without a sync.
const Heartbeat = time.Minute

// EnrollRequest joins the signing key's holder to the fleet. Repeating it uses the token only once.
type EnrollRequest struct {
	Secret string `json:"secret"`
	// Machine is the same whenever one installation enrols, even after its state was deleted.
	Machine string `json:"machine"`
	// Owner counts only where the token names none.
	Owner string `json:"owner"`
	Agent Agent  `json:"agent"`
}

// Agent describes the program on a device.
type Agent struct {
	Name     string `json:"name"` // the host name
	Platform string `json:"platform"`
	Version  string `json:"version"`
	Schema   Schema `json:"schema,omitempty"`
	// Computer is the same for all installations on one machine, and Account for those of one OS account there.
	// The system service, which serves every account, has no Account. Version 1 has neither.
	Computer string `json:"computer,omitempty"`
	Account  string `json:"account,omitempty"`
}

// Identity is what enrolling and forking give a device.
type Identity struct {
	Organization string            `json:"organization"`
	SigningKey   ed25519.PublicKey `json:"signing_key"`
	Device       string            `json:"device"`
	Owner        string            `json:"owner"`
	Keys         []string          `json:"keys"`
}

// ForkRequest makes a new device from one whose state turned out to be a copy. It is signed with the old key.
type ForkRequest struct {
	PublicKey ed25519.PublicKey `json:"public_key"`
}

// SyncRequest is applied wholly or not at all.
type SyncRequest struct {
	Trail Trail `json:"trail"`
	// Agent is sent until the first sync after a start succeeds. The reply then always carries the policy.
	Agent *Agent `json:"agent,omitempty"`
	// Policy is the revision in force on the device, and PolicyError why it refused a later one.
	Policy      Revision `json:"policy"`
	PolicyError string   `json:"policy_error,omitempty"`
	// Epoch names the ledger that Records come from. Each is a usage record, read on its own.
	Epoch    string                     `json:"epoch,omitempty"`
	Records  []json.RawMessage          `json:"records,omitempty"`
	Sent     Sent                       `json:"sent,omitzero"`
	Sections map[string]json.RawMessage `json:"sections,omitempty"`
}

// Sent gives the sequence numbers of the acknowledged records that a device can send again.
type Sent struct {
	After   uint64 `json:"after"`
	Through uint64 `json:"through"`
}

// SyncReply means that the request is committed: every record in it may leave the outbox.
type SyncReply struct {
	Turn int64 `json:"turn"`
	// Wakes counts the times that the gateway has asked this device to sync.
	Wakes int64 `json:"wakes"`
	// Latest is the gateway's revision. Policy is set unless the device has it and reports no error.
	Latest Revision      `json:"latest"`
	Policy *SignedPolicy `json:"policy,omitempty"`
	// TakesUncounted is false from version 1, which would count a record of that outcome as a call.
	TakesUncounted bool `json:"takes_uncounted,omitempty"`
	// SetAside counts records that were kept but could not be booked.
	SetAside int                        `json:"set_aside,omitempty"`
	Sections map[string]json.RawMessage `json:"sections,omitempty"`
}

// WatchRequest waits until the gateway's state differs from what the last reply said.
type WatchRequest struct {
	Latest Revision `json:"latest"`
	Wakes  int64    `json:"wakes"`
}

// FollowRequest is the body of a watch.
type FollowRequest struct {
	WatchRequest
	// Follows says that the device acts on a reply as soon as it has arrived, and watches again only once it has ended.
	// The gateway may then hold that end back, and so put off the next watch for just as long as it has no news.
	Follows bool `json:"follows,omitempty"`
}

// WatchReply repeats the request's values if nothing changed within WatchTime.
type WatchReply struct {
	WatchRequest
	Policy *SignedPolicy `json:"policy,omitempty"`
}
