package exchange

import (
	"math/rand/v2"
	"time"

	"github.com/edge-governance/edge/gateway/auth"
	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/rest"
	"github.com/edge-governance/edge/sync/protocol"
)

// Watch holds a poll until there is a new policy or a reason to sync.
func (s *Service) Watch(r auth.SignedRequest, device *devices.Device) (any, error) {
	var request protocol.FollowRequest
	if err := r.Read(&request); err != nil {
		return nil, err
	}
	// Polls that began together end apart.
	p := &poll{
		Service: s, request: r, seen: request.WatchRequest, follows: request.Follows, device: device.ID, began: time.Now(),
		signal: make(chan struct{}, 1), timeout: time.After(protocol.WatchTime - rand.N(protocol.WatchTime/2)),
	}
	if !s.Events.Add(device.ID, p.signal) {
		return nil, &protocol.Error{Code: protocol.TooFrequent, Message: "this device has too many polls open", RetryAfter: time.Second}
	}
	defer s.Events.Remove(device.ID, p.signal)
	for {
		// An event only says that something may have changed, so the database is read.
		if reply, err := p.answer(); reply != nil || err != nil {
			return reply, err
		}
		switch {
		case p.timedOut:
			return protocol.WatchReply{WatchRequest: p.seen}, nil
		case p.ended != nil:
			return nil, p.ended
		}
	}
}

// poll is one call of Watch.
type poll struct {
	*Service
	request auth.SignedRequest
	seen    protocol.WatchRequest
	follows bool
	device  string
	began   time.Time
	signal  chan struct{}
	timeout <-chan time.Time

	// wait sets these.
	timedOut bool
	ended    error
}

// answer gives nothing if a wait was cut short.
func (p *poll) answer() (any, error) {
	latest, polled, err := p.read(p.request.Context(), p.device)
	if err != nil {
		return nil, err
	}
	if polled.revoked {
		return nil, devices.ErrRevoked
	}
	reply := protocol.WatchReply{WatchRequest: protocol.WatchRequest{Latest: latest.policy.OnTheWire(), Wakes: polled.wakes}}
	switch {
	case reply.WatchRequest == p.seen:
		p.wait(nil, nil)
		return nil, nil
	case reply.Latest == p.seen.Latest:
		return reply, nil
	case reply.Wakes != p.seen.Wakes:
	case p.takeFreeTurn(latest):
		p.beginTurn(p.device)
	case p.followsSending(p.device, latest, p.began):
		if !p.awaitOthers(latest, latest.length) || !p.wait(nil, p.Turns) {
			return nil, nil
		}
		p.beginTurn(p.device)
	default:
		return p.sendAhead(latest, polled)
	}
	reply.Policy, err = p.signedFor(p.DB.Read(p.request.Context()), latest.policy, polled.addressee)
	return reply, err
}

// takeFreeTurn takes none while the policy is going out, or its replies are ending.
func (p *poll) takeFreeTurn(latest *rollout) bool {
	if latest.left()+latest.length > 0 || len(latest.queue) > 0 {
		return false
	}
	select {
	case p.Turns <- struct{}{}:
		return true
	default:
		return false
	}
}

// sendAhead sends the policy with no reason to sync.
func (p *poll) sendAhead(latest *rollout, polled *polled) (_ any, err error) {
	if !p.wait(nil, latest.queue) {
		return nil, nil
	}
	latest.leaveQueue()
	reply := protocol.WatchReply{WatchRequest: p.seen}
	if reply.Policy, err = p.signedFor(p.DB.Read(p.request.Context()), latest.policy, polled.addressee); err != nil {
		return nil, err
	}
	var answer any = reply
	if p.follows {
		p.request.Flush(reply)
		// Replies end apart, so that the next polls do not come together. News ends one early, and is for that poll.
		p.awaitOthers(latest, rand.N(latest.length+1))
		answer = rest.Sent{}
	}
	if p.ended == nil {
		latest.sent.Store(p.device, time.Now())
	}
	return answer, nil
}

// awaitOthers waits until the other devices have been sent the policy, and for some time more.
func (p *poll) awaitOthers(latest *rollout, more time.Duration) bool {
	if !p.wait(time.After(latest.left()+more), nil) || !p.wait(nil, latest.queue) {
		return false
	}
	latest.leaveQueue()
	return true
}

// wait reports whether the time came or a place was taken, before there was an event or the poll had to end.
func (p *poll) wait(until <-chan time.Time, places chan<- struct{}) bool {
	select {
	case <-until:
		return true
	case places <- struct{}{}:
		return true
	case <-p.signal:
	case <-p.timeout:
		p.timedOut = true
	case <-p.request.Context().Done():
		p.ended = p.request.Context().Err()
	case <-p.Draining:
		p.ended = protocol.Refuse(protocol.Busy, "the gateway is shutting down")
	}
	return false
}
