package approvals

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/quickjson"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

// census is a replica's copy of the fleet's installations, since reading them all takes most of a second at 10,000
// devices. Each listing first reads those that have changed, so it is never behind the database.
type census struct {
	mu       sync.Mutex
	byDevice map[string]deviceReport
}

// deviceReport is a device's installations as of one edition. It is replaced and never altered.
type deviceReport struct {
	edition edition
	items   []installed
}

// edition is from inventories. A replica that still runs version 1 moves only the digest.
type edition struct {
	changed int64
	digest  string
}

// installed is a row of installations.
type installed struct {
	*build
	wanted                         bool
	firstSeen, lastCall, requested time.Time
	reason                         string
	tools                          []protocol.ToolUse
}

// build is a description, which many installations share.
type build struct {
	protocol.Description
	subject policy.Subject
	ruled   atomic.Pointer[ruling] // the last, since judging a fleet's builds takes a third of a listing's time
}

// machine is a device in the fleet, with what it has. Counts go by seat, so that a copy or a second enrolment is the
// same machine.
type machine struct {
	OnDevice
	seat string
	deviceReport
}

// Refresh reads the installations that have changed, so that the next listing has few to read.
func (s *Service) Refresh(ctx context.Context) error {
	_, err := s.machines(ctx)
	return err
}

// machines lists the devices that are in the fleet and have reported.
func (s *Service) machines(ctx context.Context) ([]machine, error) {
	q := s.DB.Read(ctx)
	all, err := store.All(q, func(row store.Scanner) (m machine, err error) {
		err = row.Scan(&m.Device, &m.DeviceName, &m.Owner, &m.seat, &m.edition.changed, &m.edition.digest)
		return m, err
	}, "SELECT id, name, owner, seat, changed, digest FROM devices JOIN inventories ON device = id WHERE revoked = 0")
	if err != nil {
		return nil, err
	}
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	var outdated []string
	for i := range all {
		if known, ok := s.census.byDevice[all[i].Device]; ok && known.edition == all[i].edition {
			all[i].items = known.items
		} else {
			outdated = append(outdated, all[i].Device)
		}
	}
	fresh, err := readInstalled(q, outdated)
	if err != nil {
		return nil, err
	}
	s.census.byDevice = make(map[string]deviceReport, len(all))
	for i := range all {
		if items, ok := fresh[all[i].Device]; ok {
			all[i].items = items
		}
		s.census.byDevice[all[i].Device] = all[i].deviceReport
	}
	return all, nil
}

func readInstalled(q store.Querier, devices []string) (map[string][]installed, error) {
	byDevice, builds := map[string][]installed{}, map[string]*build{}
	read := func(row store.Scanner) error {
		var device string
		var description sql.RawBytes
		var item installed
		err := row.Scan(&device, &description, &item.wanted, store.Time(&item.firstSeen), store.Time(&item.lastCall), store.Time(&item.requested),
			&item.reason, store.JSON(&item.tools))
		if item.build = builds[string(description)]; err == nil && item.build == nil {
			item.build = new(build)
			err = quickjson.Unmarshal(description, &item.Description)
			item.subject, builds[string(description)] = item.Subject(), item.build
		}
		byDevice[device] = append(byDevice[device], item)
		return err
	}
	for some := range slices.Chunk(devices, store.MaxArguments) {
		err := store.Each(q, read, `SELECT device, description, wanted = 1, first_seen, last_call, requested, reason, tools
			FROM installations WHERE device IN (`+store.Placeholders(len(some))+") ORDER BY device, place", store.Arguments(some)...)
		if err != nil {
			return nil, err
		}
	}
	return byDevice, nil
}

// placed is an installation with its device.
type placed struct {
	*installed
	on *machine
}

// installedBySubject groups the fleet's installations of one kind, or for "" of both.
func (s *Service) installedBySubject(ctx context.Context, kind string) (map[policy.Subject][]placed, error) {
	all, err := s.machines(ctx)
	groups := map[policy.Subject][]placed{}
	for i := range all {
		for j := range all[i].items {
			if item := &all[i].items[j]; kind == "" || item.Kind == kind {
				groups[item.subject] = append(groups[item.subject], placed{item, &all[i]})
			}
		}
	}
	return groups, err
}

// judge gives standings under one policy. It uses each key's part of it, as the device does, so that other teams'
// rules take no time.
type judge struct {
	policy *policies.Policy
	now    time.Time
	parts  map[string]*policy.Document
	rules  liveRules
}

// liveRules is the same for as long as the same rules are in force.
type liveRules struct {
	revision protocol.Revision
	expired  int
}

type ruling struct {
	under    liveRules
	standing policy.Standing
	blocked  bool
}

func newJudge(current *policies.Policy, now time.Time) *judge {
	j := &judge{current, now, map[string]*policy.Document{}, liveRules{revision: current.OnTheWire()}}
	for _, rule := range writtenRules(current.Document) {
		if expired(rule.Terms, now) {
			j.rules.expired++
		}
	}
	return j
}

func (j *judge) partFor(key string) *policy.Document {
	if j.parts[key] == nil {
		j.parts[key] = j.policy.Slice([]string{key})
	}
	return j.parts[key]
}

// rule is only for a policy that has been committed, since its revision stands for it.
func (j *judge) rule(b *build) *ruling {
	r := b.ruled.Load()
	if r == nil || r.under != j.rules {
		r = &ruling{under: j.rules}
		r.standing, r.blocked = b.StandingIn(j.partFor(b.Key), j.now)
		b.ruled.Store(r)
	}
	return r
}

// waits reports whether an installation needs a decision.
func (j *judge) waits(i *installed) bool { return i.wanted && j.rule(i.build).standing.Undecided() }
