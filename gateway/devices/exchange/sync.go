// Package exchange answers an enrolled device: its syncs, and the long polls that tell it when to sync.
package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/edge-governance/edge/gateway/approvals"
	"github.com/edge-governance/edge/gateway/auth"
	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/devices/jobs"
	"github.com/edge-governance/edge/gateway/events"
	"github.com/edge-governance/edge/gateway/grants"
	"github.com/edge-governance/edge/gateway/identity"
	"github.com/edge-governance/edge/gateway/leases"
	"github.com/edge-governance/edge/gateway/people/allowance"
	"github.com/edge-governance/edge/gateway/pki"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/prices"
	"github.com/edge-governance/edge/gateway/spending"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/sync/lease"
	"github.com/edge-governance/edge/sync/protocol"
)

// Service joins the parts of the gateway that a sync concerns.
type Service struct {
	DB        *store.DB
	Events    *events.Hub
	Identity  *identity.Identity
	Policies  *policies.Store
	Books     *spending.Books
	PKI       *pki.Service
	Approvals *approvals.Service
	Leases    *leases.Service
	Grants    *grants.Service
	Prices    *prices.Service
	// Slots has room for MaxSyncs, and Reserve for ReservedSyncs.
	Slots, Reserve chan struct{}
	// Turns has room for MaxTurns.
	Turns chan struct{}
	// These are the constants of the same names, except in tests.
	SendTime, RepollWithin, LongestTurn time.Duration
	// Draining closes when the gateway starts to shut down.
	Draining <-chan struct{}

	readings readings
	inTurn   sync.Map // device to the channel that its sync closes
}

const (
	// MaxSyncs bounds the syncs that are unpacked at once, and with that the memory they take.
	MaxSyncs = 64
	// ReservedSyncs more are for those that a call waits for, on that device or another. A device that is sent away
	// twice refuses its calls as if it were offline.
	ReservedSyncs = 8
	// syncWait is how long a sync may wait for its turn before the device is sent away.
	syncWait = 2 * time.Second
	// maxPolicyError is how much of a device's complaint is kept.
	maxPolicyError = 1 << 10
)

var (
	errBusy    = &protocol.Error{Code: protocol.Busy, Message: "the gateway is busy", RetryAfter: 2 * time.Second}
	errCanWait = errors.New("no call waits for this sync")
)

// Sync takes a device's usage and reports in one transaction, and gives it its leases and any new policy.
func (s *Service) Sync(r auth.SignedRequest, device *devices.Device) (any, error) {
	body, err := r.Receive(protocol.MaxBody)
	if err != nil {
		return nil, err
	}
	var reserve chan struct{}
	if len(s.Slots) == cap(s.Slots) {
		reserve = s.Reserve
	}
	for timeout := time.After(syncWait); ; reserve = nil {
		select {
		case s.Slots <- struct{}{}:
			return s.syncIn(s.Slots, r, body, device)
		case reserve <- struct{}{}:
			if reply, err := s.syncIn(reserve, r, body, device); !errors.Is(err, errCanWait) {
				return reply, err
			}
		case <-timeout:
			return nil, errBusy
		}
	}
}

// syncIn answers a sync that has taken one of slots, and gives that back.
func (s *Service) syncIn(slots chan struct{}, r auth.SignedRequest, body []byte, device *devices.Device) (any, error) {
	defer func() { <-slots }()
	var request protocol.SyncRequest
	if err := r.Decode(body, protocol.MaxBody, &request); err != nil {
		return nil, err
	}
	if err := checkSync(&request); err != nil {
		return nil, err
	}
	if slots == s.Reserve && !s.Leases.HoldsUpCall(r.Context(), device, request.Sections[lease.Section]) {
		return nil, errCanWait
	}
	defer s.endTurn(device.ID)
	return s.exchange(r.Context(), device, &request)
}

func checkSync(request *protocol.SyncRequest) error {
	switch marks := len(request.Trail.Marks); {
	case marks == 0 || marks > protocol.MaxMarks || request.Trail.Mark() == "" || request.Trail.Turn > 1<<53:
		return protocol.Refuse(protocol.Malformed, "the trail must have a turn and between 1 and %d marks", protocol.MaxMarks)
	case len(request.Records) > protocol.MaxRecords:
		return protocol.Refuse(protocol.TooLarge, "a sync takes at most %d records", protocol.MaxRecords)
	case len(request.Records) > 0 && request.Epoch == "":
		return protocol.Refuse(protocol.Malformed, "records need an epoch")
	}
	err := cmp.Or(protocol.CheckName("the mark", request.Trail.Mark()), protocol.CheckName("the epoch", request.Epoch))
	if err == nil && request.Agent != nil {
		err = devices.CheckAgent(request.Agent)
	}
	return err
}

// exchange books the upload, answers the sections and saves the device, all or nothing. It does what it can before
// and after the transaction, since SQLite runs only one at a time.
func (s *Service) exchange(ctx context.Context, device *devices.Device, request *protocol.SyncRequest) (reply protocol.SyncReply, err error) {
	upload := spending.ReadUpload(request.Epoch, request.Records)
	var x *devices.Sync
	err = s.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if x, err = s.begin(tx, device.ID, request); err != nil {
			return err
		}
		reply = protocol.SyncReply{Turn: x.Device.Turn, Latest: x.Policy.OnTheWire(), TakesUncounted: true}
		// Read before the sections run, so that a wake that they do not see still ends the next watch.
		if reply.Wakes, err = events.WakesOf(tx, device.ID); err != nil {
			return err
		}
		if reply.SetAside, err = s.Books.Book(x, upload); err != nil {
			return err
		}
		if x.UsedFormerKey {
			if err := allowance.CarrySpend(tx, x.Policy, x.Device); err != nil {
				return err
			}
		}
		if reply.Sections, err = s.answerSections(x, request.Sections); err != nil {
			return err
		}
		return x.Device.Save(tx)
	})
	if err == nil && (request.Agent != nil || request.Policy != reply.Latest || request.PolicyError != "") {
		d := x.Device
		reply.Policy, err = s.signedFor(s.DB.Read(ctx), x.Policy, addressee{lease.Device{ID: d.ID, Owner: d.Owner, Seat: d.Seat}, d.Keys, d.Schema})
	}
	return reply, err
}

// begin checks that the request follows the device's last one, and notes what it says about the device.
func (s *Service) begin(tx *store.Tx, id string, request *protocol.SyncRequest) (*devices.Sync, error) {
	device, err := devices.Unrevoked(devices.Lock(tx, id))
	if err != nil {
		return nil, err
	}
	if !request.Trail.Continues(device.Turn, device.Mark) {
		return nil, protocol.Refuse(protocol.Copied, "this device's state was copied, or restored from a backup")
	}
	if device.State == devices.Replaced || device.State == devices.Ended {
		if err := device.Return(tx); err != nil {
			return nil, err
		}
	}
	ahead := request.Trail.Ahead(device.Turn)
	if ahead || device.Mark == "" {
		if err := spending.CheckSent(tx, device, request.Epoch, request.Sent); err != nil {
			return nil, err
		}
	}
	device.Turn, device.Mark = max(device.Turn, request.Trail.Turn)+1, request.Trail.Mark()
	device.LastSeen = store.Now()
	device.PolicySerial, device.PolicyError = request.Policy.Serial, store.Text(request.PolicyError, maxPolicyError)
	if request.Agent != nil {
		if err := device.Runs(tx, s.Identity.Organization, request.Agent); err != nil {
			return nil, err
		}
	}
	current, err := s.Policies.In(tx)
	return &devices.Sync{Tx: tx, Device: device, Policy: current, Now: device.LastSeen, Ahead: ahead}, err
}

// answerSections answers those that the device sent, in this order. A nil reply is left out.
func (s *Service) answerSections(x *devices.Sync, requests map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	replies := map[string]json.RawMessage{}
	for _, section := range []struct {
		name   string
		answer func(x *devices.Sync, request []byte) (any, error)
	}{
		{protocol.FleetCASection, s.PKI.Endorse},
		{protocol.InventorySection, s.Approvals.TakeInventory},
		{lease.Section, s.Leases.Exchange},
		{protocol.JobSection, jobs.TakeReport},
		{protocol.BudgetSection, s.Grants.TakeRequest},
		{protocol.PricesSection, s.Prices.Deliver},
	} {
		request, asked := requests[section.name]
		if !asked {
			continue
		}
		reply, err := section.answer(x, request)
		if err == nil && reply != nil {
			replies[section.name], err = json.Marshal(reply)
		}
		if err != nil {
			return nil, err
		}
	}
	return replies, nil
}

// signedFor is the policy as it goes to one device.
func (s *Service) signedFor(q store.Querier, p *policies.Policy, device addressee) (*protocol.SignedPolicy, error) {
	slice, err := s.Policies.ServedToSpender(q, p, device.Device, device.keys, device.schema)
	if err != nil {
		return nil, err
	}
	return protocol.Policy{Organization: s.Identity.Organization, Device: device.ID, Revision: p.OnTheWire(), Document: slice.Document}.Sign(s.Identity.SigningKey)
}
