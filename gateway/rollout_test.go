package gateway_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge-governance/edge/gateway/devices/exchange"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store/storetest"
	"github.com/edge-governance/edge/internal/testkit"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/policy/engine"
	"github.com/edge-governance/edge/sync/lease/leasetest"
	"github.com/edge-governance/edge/sync/protocol"
)

// nextNews polls until a reply has a policy or a reason to sync.
func (l *laptop) nextNews() (news protocol.WatchReply, err error) {
	for news.WatchRequest = l.seen; err == nil && news.Policy == nil && news.WatchRequest == l.seen; {
		news, err = l.Watch(l.t.Context(), l.seen)
	}
	return news, err
}

// killWhilePolling turns the fleet's kill switch on under a poll for each of laptops, and gives their replies.
func (s site) killWhilePolling(laptops []*laptop) []protocol.WatchReply {
	replies, before := make([]protocol.WatchReply, len(laptops)), s.Policies.InForce().OnTheWire()
	for _, l := range laptops {
		l.seen.Latest = before
	}
	var polls errgroup.Group
	for i, l := range laptops {
		polls.Go(func() (err error) {
			if replies[i], err = l.nextNews(); err == nil && !l.read(replies[i].Policy).KillSwitch {
				return errors.New("the policy lacks the switch")
			}
			return err
		})
	}
	testkit.Eventually(s.t, "every poll", func() bool { return s.Listeners() >= len(laptops) })
	must(s.Policies.SetSwitch(s.t.Context(), boss, policies.SwitchRequest{Switch: policies.Switch{Scope: policies.ScopeFleet}, On: new(true)}))
	return must(replies, polls.Wait())
}

func TestALargeFleetGetsAPolicyAtOnceAndSyncsOnlyIfWoken(t *testing.T) {
	onEachStore(t, func(t *testing.T, s site) {
		s.NeverGiveTurns(time.Hour)
		laptops := s.crowd()
		for i, news := range s.killWhilePolling(laptops) {
			if news.WatchRequest != laptops[i].seen {
				t.Fatalf("device %d was told to sync before its turn", i)
			}
		}
		held := func(l *laptop, end func()) (news protocol.WatchReply) {
			testkit.Eventually(t, "the end of earlier polls", func() bool { return s.Watching() == 0 })
			var poll errgroup.Group
			poll.Go(func() (err error) {
				news, err = l.nextNews()
				return err
			})
			testkit.Eventually(t, "the held poll", func() bool { return s.Watching() == 1 })
			end()
			must(0, poll.Wait())
			return news
		}
		recalled := held(laptops[0], func() { must(0, s.Wake(t.Context(), laptops[0].identity.Device)) })
		if recalled.Wakes != 1 || recalled.Latest.Serial != 2 || recalled.Policy == nil {
			t.Errorf("a device that was woken before its turn got %+v", recalled)
		}
		if next := held(laptops[1], func() { s.apply(twoTeams + "max_wait: 3s") }); laptops[1].read(next.Policy).MaxWait.String() != "3s" {
			t.Errorf("the next policy came as %+v", next)
		}
	})
}

func TestADeviceThatLostTheKillSwitchGetsItWhenItReconnects(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	s.NeverGiveTurns(0)
	laptops := s.crowd()
	s.killWhilePolling(laptops)
	l := laptops[0]
	if news := must(l.Watch(t.Context(), l.seen)); news.Policy == nil || !l.read(news.Policy).KillSwitch || news.WatchRequest != l.seen {
		t.Errorf("a late poll got %+v", news)
	}
}

func TestAReplyThatIsHeldOpenBringsThePolicyAndEndsWithTheNextNews(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t)) // PostgreSQL may tell of a policy late, which ends a reply too
	s.apply(twoTeams)
	s.NeverGiveTurns(time.Hour)
	for _, news := range []struct {
		name string
		make func(*laptop)
		is   func(*laptop, protocol.WatchReply) bool
	}{
		{"a wake", func(l *laptop) { must(0, s.Wake(t.Context(), l.identity.Device)) }, func(_ *laptop, r protocol.WatchReply) bool { return r.Wakes == 1 }},
		{"a policy", func(*laptop) { s.apply(twoTeams + "max_wait: 3s") }, func(l *laptop, r protocol.WatchReply) bool { return l.read(r.Policy).MaxWait.String() == "3s" }},
	} {
		l, heard := s.enrolled("laptop"), make(chan protocol.WatchReply, 1)
		must(l.sync())
		var poll errgroup.Group
		s.apply(twoTeams + "max_wait: 1s\n# " + news.name)
		poll.Go(func() error {
			defer close(heard)
			return l.Follow(t.Context(), l.seen, func(r protocol.WatchReply) { heard <- r })
		})
		if first := <-heard; first.WatchRequest != l.seen || l.read(first.Policy).MaxWait.String() != "1s" {
			t.Fatalf("the device heard %+v", first)
		}
		if s.Watching() != 1 {
			t.Fatal("the reply was not held open")
		}
		news.make(l)
		must(0, poll.Wait())
		if next := must(l.nextNews()); !news.is(l, next) {
			t.Errorf("after %s, the next poll got %+v", news.name, next)
		}
	}
}

func TestEachSyncGivesAnotherDeviceItsTurn(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	s.GiveTurns(1)
	laptops := []*laptop{s.enrolled("laptop"), s.enrolled("laptop"), s.enrolled("laptop")}
	for _, l := range laptops {
		must(l.sync())
	}
	s.apply(twoTeams + "max_wait: 3s")
	asked := make(chan *laptop, len(laptops))
	var polls errgroup.Group
	for _, l := range laptops {
		polls.Go(func() (err error) {
			news := protocol.WatchReply{WatchRequest: l.seen}
			for err == nil && news.WatchRequest == l.seen {
				news, err = l.Watch(t.Context(), l.seen)
			}
			// It has the policy too, for a device that lost the first reply.
			if asked <- l; err == nil && news.Policy == nil {
				return errors.New("a turn came without the policy")
			}
			return err
		})
	}
	for waiting := len(laptops) - 1; waiting >= 0; waiting-- {
		l := <-asked
		testkit.Eventually(t, "the others' polls", func() bool { return s.Watching() == waiting })
		if len(asked) > 0 {
			t.Fatal("two devices have the one turn")
		}
		must(l.sync())
	}
	must(0, polls.Wait())
}

func TestADeviceThatDoesNotSyncLosesItsTurn(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	l := s.enrolled("laptop")
	must(l.sync())
	s.apply(twoTeams + "max_wait: 3s")
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	for turns := 0; turns <= exchange.MaxTurns; {
		if must(l.Watch(ctx, l.seen)).WatchRequest != l.seen {
			turns++
		}
	}
}

func TestABusyGatewayTakesTheAnswerToARecallAndNoRoutineSync(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, database string) {
		l := openLeasing(t, database, "keys: [{name: k, "+decade100+"}]\noffline: {hand_out: all}")
		holder, now := l.enrol("holder", "a", "k"), time.Now()
		clock := func() time.Time { return now }
		l.check(holder.exchangeBy(clock))
		l.FillSyncSlots()
		wantCode(t, "a routine sync", holder.exchangeBy(clock), protocol.Busy)

		borrower, waiter := l.enrol("borrower", "b", "k"), &engine.Waiter{Arrived: now}
		if call, _, _ := borrower.Try(now, waiter, nil); call != nil {
			t.Fatal("a call passed with no lease")
		}
		l.check(borrower.exchangeBy(clock))
		l.check(holder.exchangeBy(clock))
	})
}

func TestARemovedLimitWaitsForTheDevicesTurnToSync(t *testing.T) {
	t.Parallel()
	l := openLeasing(t, storetest.SQLite(t), "keys: [{name: k, "+decade100+"}]")
	d := l.enrol("one", dev1, "k")
	if d.held() == 0 {
		t.Fatal("the device holds nothing")
	}
	d.Update(time.Now(), must(policy.Parse("next", []byte("keys: [{name: k}]"))))
	if due := leasetest.Ask(d.Agent, time.Now(), d.Wallet.Due); due < protocol.Heartbeat {
		t.Errorf("the wallet would report in %s, with all the others", due)
	}
}
