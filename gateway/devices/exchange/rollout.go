package exchange

import (
	"runtime"
	"sync"
	"time"

	"github.com/edge-governance/edge/gateway/policies"
)

const (
	// MaxTurns is how many devices a new policy asks to sync at a time. It leaves slots for other syncs.
	MaxTurns = MaxSyncs * 3 / 4
	// LongestTurn ends the turn of a device that syncs elsewhere, or not at all. With more than busySyncs under way, the
	// delay may be this replica's, and the turn goes on.
	LongestTurn = 250 * time.Millisecond
	busySyncs   = MaxSyncs / 4
	// RepollWithin is how soon a device that has had a reply polls again, even in a busy fleet.
	RepollWithin = 3 * time.Second
	// SendTime is allowed for each device that a policy must reach. It is twice what that takes on two cores.
	SendTime = 300 * time.Microsecond
	// sentAtOnce keeps the scheduler's queue short. A lease would otherwise wait there behind the whole fleet's replies.
	sentAtOnce = 32
)

// rollout is one policy on its way to this replica's devices.
//
// An agent of any version polls again when a reply ends, and syncs if that named a new revision. Either costs more
// than sending the policy does, and would keep it from the last devices. So, unless a turn is free:
//
//  1. A device is sent the policy under the revision that it polled with.
//  2. If the device takes a reply before its end, that end is put off until the others have the policy.
//  3. Its next poll is held until its turn to sync. It then gets the policy again, in case the first was lost.
//
// A wake waits for none of this.
type rollout struct {
	policy *policies.Policy
	began  time.Time
	polls  int // that it is to reach
	// length is how long the policy may take to reach every device. It is zero if there are turns for them all.
	length time.Duration
	// queue has room for sentAtOnce. Polls pass through it in order, so one that joins it again goes after all others.
	queue chan struct{}
	sent  sync.Map // when each device's reply ended
}

// newRollout follows last, which may be nil.
func (s *Service) newRollout(latest *policies.Policy, last *rollout) *rollout {
	r := &rollout{policy: latest, began: time.Now(), polls: s.Events.Topics(), queue: make(chan struct{}, sentAtOnce)}
	// A new policy ends the replies that the last one holds, so their devices are between polls.
	if last != nil && last.left()+last.length+s.RepollWithin > 0 {
		r.polls = max(r.polls, last.polls)
	}
	if r.polls > cap(s.Turns) {
		r.length = time.Duration(r.polls) * s.SendTime
	}
	return r
}

// left is how long the policy may still take.
func (r *rollout) left() time.Duration { return r.length - time.Since(r.began) }

// leaveQueue lets all that is ready to run go first.
func (r *rollout) leaveQueue() {
	runtime.Gosched()
	<-r.queue
}

// followsSending reports whether a poll began just after the device was sent the policy, as it does if that arrived.
// An earlier or later one suggests that the policy went to a connection that the device had left behind.
func (s *Service) followsSending(device string, r *rollout, began time.Time) bool {
	stored, _ := r.sent.Load(device)
	sent, found := stored.(time.Time)
	return found && !began.Before(sent) && began.Sub(sent) < s.RepollWithin
}

// beginTurn follows the taking of one of Turns, and gives that back once the device has synced. So a fleet syncs as
// fast as the replica answers, and no faster.
func (s *Service) beginTurn(device string) {
	synced := make(chan struct{})
	s.inTurn.Store(device, synced)
	go func() {
		defer func() { <-s.Turns }()
		defer s.inTurn.CompareAndDelete(device, synced)
		for busy := true; busy; busy = len(s.Slots) > busySyncs {
			select {
			case <-time.After(s.LongestTurn):
			case <-synced:
				return
			case <-s.Draining:
				return
			}
		}
	}()
}

func (s *Service) endTurn(device string) {
	if synced, found := s.inTurn.LoadAndDelete(device); found {
		close(synced.(chan struct{}))
	}
}
