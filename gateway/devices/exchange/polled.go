package exchange

import (
	"context"
	"slices"
	"sync"

	"github.com/edge-governance/edge/gateway/rest"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/sync/lease"
)

// polled is what a poll needs to know of its device.
type polled struct {
	addressee
	revoked bool
	wakes   int64
}

// addressee is what decides a device's part of the policy.
type addressee struct {
	lease.Device
	keys   []string
	schema string
}

// reading is one look at the database, for all the polls that asked before it began. A new policy wakes every poll at
// once, and a query for each would keep the last waiting for seconds.
type reading struct {
	ids  []string
	done chan struct{}

	rollout *rollout
	devices map[string]*polled
	err     error
}

// readings take turns. The zero value is ready.
type readings struct {
	turn    sync.Mutex // guards rollout
	rollout *rollout   // of the policy last read
	mu      sync.Mutex // guards next, and its ids
	next    *reading
}

// read gives the latest policy and the device, as they were at some moment after the call began.
func (s *Service) read(ctx context.Context, id string) (*rollout, *polled, error) {
	r := s.joinReading(id)
	select {
	case <-r.done:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if r.err == nil && r.devices[id] == nil {
		return nil, nil, store.ErrNoRows
	}
	return r.rollout, r.devices[id], r.err
}

func (s *Service) joinReading(id string) *reading {
	s.readings.mu.Lock()
	defer s.readings.mu.Unlock()
	if s.readings.next == nil {
		s.readings.next = &reading{done: make(chan struct{})}
		go s.doReading()
	}
	r := s.readings.next
	r.ids = append(r.ids, id)
	return r
}

func (s *Service) doReading() {
	s.readings.turn.Lock()
	defer s.readings.turn.Unlock()
	s.readings.mu.Lock()
	r := s.readings.next
	s.readings.next = nil
	s.readings.mu.Unlock()
	defer close(r.done)

	ctx, cancel := context.WithTimeout(context.Background(), rest.TransferTime)
	defer cancel()
	latest, err := s.Policies.Latest(ctx)
	if r.err = err; err != nil {
		return
	}
	if last := s.readings.rollout; last == nil || last.policy != latest {
		s.readings.rollout = s.newRollout(latest, last)
	}
	r.rollout = s.readings.rollout
	// The devices come second, since the policy may be the one that moved them to other keys.
	r.devices, r.err = readPolled(s.DB.Read(ctx), r.ids)
}

func readPolled(q store.Querier, ids []string) (map[string]*polled, error) {
	found := make(map[string]*polled, len(ids))
	for some := range slices.Chunk(ids, store.MaxArguments) {
		err := store.Each(q, func(row store.Scanner) error {
			p := new(polled)
			err := row.Scan(&p.ID, &p.Owner, &p.Seat, store.JSON(&p.keys), &p.schema, &p.revoked, &p.wakes)
			found[p.ID] = p
			return err
		}, `SELECT id, owner, seat, key_names, schema_id, revoked_by <> '', COALESCE(times, 0)
			FROM devices LEFT JOIN wakes ON device = id WHERE id IN (`+store.Placeholders(len(some))+")", store.Arguments(some)...)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
