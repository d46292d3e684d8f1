package fleet

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/edge-governance/edge/sync/client"
	"github.com/edge-governance/edge/sync/protocol"
)

const (
	// startSpread keeps machines that start together from arriving together.
	startSpread = time.Second
	// gather is the least time for which records collect before they are sent. Up to as much again is added.
	gather = 1500 * time.Millisecond
	// jobGather is for a job, whose container may be killed, and its records with it.
	jobGather = 100 * time.Millisecond
	// connectWithin is short because calls may be held while a lease is asked for.
	connectWithin = 2 * time.Second
	// lastWord bounds the sync of an agent that is stopping.
	lastWord = 1500 * time.Millisecond
	// restAfter a sync that was stored, with no other in between, its answer is stored too. Heartbeats then write nothing.
	restAfter = 2 * time.Second
	// steadyWatch is how long a poll must have lasted for its failure to count as the first in a row.
	steadyWatch = 5 * time.Second
)

// Run keeps the device in step with its gateway until ctx ends. Each sync is an exchange, which uploads the outbox.
func (m *Member) Run(ctx context.Context) {
	var watching sync.WaitGroup
	watching.Go(func() { m.keepWatching(ctx) })
	m.keepSyncing(ctx)
	watching.Wait()
	// An agent that lives for one command would otherwise hold that command's usage until the next.
	if m.Status().Unsent > 0 && m.state.Load().failure == nil {
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.lastWord)
		defer cancel()
		_, _ = m.catchUp(parting, syncOptions{}) // what is not sent stays in the outbox
	}
	m.flush()
}

func (m *Member) keepSyncing(ctx context.Context) {
	backoff, heartbeat := client.NewBackoff(), false
	for running := sleep(ctx, rand.N(startSpread), m.nudged); running; {
		if current := m.state.Load(); current.link == nil || current.Revoked {
			running = sleep(ctx, time.Hour, m.nudged)
			continue
		}
		recorded := m.Ledger.Changed()
		_, err := m.catchUp(ctx, syncOptions{connectWithin, heartbeat})
		if heartbeat = false; err != nil {
			running = sleep(ctx, client.RetryAfter(err), nil) && sleep(ctx, backoff.NextBackOff(), m.nudged)
			continue
		}
		backoff.Reset()
		heartbeat = m.awaitNews(ctx, recorded)
		running = ctx.Err() == nil
	}
}

// awaitNews waits for a reason to sync, and reports whether that is only the time.
func (m *Member) awaitNews(ctx context.Context, recorded <-chan struct{}) (heartbeat bool) {
	due, rest := time.After(protocol.Heartbeat-rand.N(protocol.Heartbeat/4)), time.After(restAfter)
	for {
		select {
		case <-rest:
			if m.state.Load().answerUnsaved {
				m.flush()
			}
			continue
		case <-due:
			return true
		case <-recorded:
			least := gather
			if m.IsJob() {
				least = jobGather
			}
			sleep(ctx, least+rand.N(least), m.nudged)
		case <-m.nudged:
		case <-ctx.Done():
		}
		return false
	}
}

// keepWatching holds a long poll open. It takes a policy straight from the reply, so a slow sync cannot delay one.
func (m *Member) keepWatching(ctx context.Context) {
	backoff := client.NewBackoff()
	for running := true; running; {
		current := m.state.Load()
		if !current.introduced || current.Revoked {
			running = sleep(ctx, time.Hour, m.synced)
			continue
		}
		started := time.Now()
		err := m.watch(ctx, current)
		if err == nil || time.Since(started) > steadyWatch {
			backoff.Reset()
		}
		if err != nil {
			m.noteRevoked(current.link, err)
			// A sync that succeeds shows that the gateway is back.
			running = sleep(ctx, client.RetryAfter(err), nil) && sleep(ctx, backoff.NextBackOff(), m.synced)
		}
	}
}

func (m *Member) watch(ctx context.Context, current *state) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(current.link.ended, cancel)()
	return current.link.Follow(ctx, current.seen, func(news protocol.WatchReply) {
		if news.Policy != nil {
			m.receivePolicy(current, news.Policy)
		}
		m.update(func(s *state) {
			if s.link == current.link && news.WatchRequest != current.seen && news.WatchRequest != s.seen {
				s.seen = news.WatchRequest
				m.Nudge()
			}
		})
	})
}

// sleep waits for the time to pass or for a signal, and reports whether ctx is still alive.
func sleep(ctx context.Context, length time.Duration, early signal) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(length):
	}
	return ctx.Err() == nil
}
