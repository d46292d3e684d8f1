// Package policies keeps the history of policy, and works out from the latest what each device is served.
//
// Every change goes through Store.Revise: an admin's edit, a kill switch, a decision and a reading of Bifrost.
// Its commit sends events.Everyone, which on each replica wakes two kinds of listener:
//   - exchange.Service.Watch signs each device's part of the policy (ServedTo), and ends its poll with that;
//   - callers.Service.Follow has Latest put it in force, and each account of the inference routes compiles it
//     before its next call.
package policies

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge-governance/edge/gateway/bifrostsync/mirror"
	"github.com/edge-governance/edge/gateway/store"
)

// Step is work that a revision brings with it.
type Step func(tx *store.Tx, current, next *Policy) error

// Store is one replica's view of the policies in the database.
type Store struct {
	DB *store.DB
	// Replacing, runs, in order, in the transaction that puts next in force. It may change the top-ups.
	Replacing []Step

	adopting sync.Mutex // held from reading the latest policy until it is in force
	inForce  atomic.Pointer[Policy]
	parsing  sync.Mutex
	// These only save work. One past policy will do, since calls are corrected roughly in order.
	parsed, past atomic.Pointer[Policy]
	schemas      sync.Map // version to protocol.Schema
}

// InForce is what Latest last found. It does not ask the database, so the inference routes can use it on every call.
func (s *Store) InForce() *Policy { return s.inForce.Load() }

// Latest asks the database for the latest policy, and makes that the one in force on this replica. Nothing else does.
//
// Serials cannot say which of two answers is the newer, since a restored database lowers them. So a change is asked
// for again under a lock, and outside any transaction: each answer is then committed, and no older than the last.
func (s *Store) Latest(ctx context.Context) (*Policy, error) {
	q := s.DB.Read(ctx)
	latest, err := s.In(q)
	if err != nil || latest == s.inForce.Load() {
		return latest, err
	}
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if latest, err = s.In(q); err == nil {
		s.inForce.Store(latest)
	}
	return latest, err
}

// In gives the latest policy as q sees it, which in a transaction may be one that is never committed.
func (s *Store) In(q store.Querier) (*Policy, error) {
	var latest Revision
	// With an argument, the store parses a query only once.
	err := q.Row("SELECT serial, issued FROM policies WHERE serial > $1 ORDER BY serial DESC LIMIT 1", 0).Scan(&latest.Serial, store.Time(&latest.Issued))
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return nil, err
	}
	if inForce := s.inForce.Load(); inForce.is(latest) {
		return inForce, nil
	}
	if latest.Serial == 0 {
		return newPolicy(Revision{Killed: []Switch{}}, "", []byte(emptyText), nil)
	}
	s.parsing.Lock()
	defer s.parsing.Unlock()
	if parsed := s.parsed.Load(); parsed.is(latest) {
		return parsed, nil
	}
	loaded, err := loadPolicy(q, latest.Serial)
	if err == nil {
		s.parsed.Store(loaded)
	}
	return loaded, err
}

func loadPolicy(q store.Querier, serial int64) (*Policy, error) {
	var revision Revision
	source, err := textAt(q, serial)
	if err == nil {
		err = q.Row("SELECT "+revisionColumns+" FROM policies WHERE serial = $1", serial).Scan(revision.columns()...)
	}
	if err != nil {
		return nil, err
	}
	mirrored, err := mirror.Load(q)
	if err != nil {
		return nil, err
	}
	loaded, err := newPolicy(revision, fmt.Sprint("policy ", serial), source, mirrored)
	if err != nil {
		return nil, err
	}
	hosts, err := addedHosts(q)
	loaded.addHosts(hosts)
	return loaded, errors.Join(err, loaded.addDecisions(q), loaded.addTopUps(q))
}

// At is the policy that was in force at a time, without its kill switches and decisions.
func (s *Store) At(q store.Querier, current *Policy, at time.Time) (*Policy, error) {
	if !at.Before(current.Issued) {
		return current, nil
	}
	var revision Revision
	err := q.Row("SELECT serial, issued FROM policies WHERE issued <= $1 ORDER BY serial DESC LIMIT 1", at.UnixMilli()).Scan(&revision.Serial, store.Time(&revision.Issued))
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return nil, err
	}
	if known := s.past.Load(); known.is(revision) {
		return known, nil
	}
	source, err := textAt(q, revision.Serial)
	if err != nil {
		return nil, err
	}
	mirrored, err := mirror.Load(q)
	if err != nil {
		return nil, err
	}
	then, err := newPolicy(revision, "policy", source, mirrored)
	if err != nil { // only the latest mirror is kept, and an old text may not fit it
		return current, nil //nolint:nilerr // the current policy is then the best guess
	}
	then.addHosts(current.AddedHosts)
	s.past.Store(then)
	return then, nil
}
