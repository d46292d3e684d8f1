package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge-governance/edge/gateway"
	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/spending"
	"github.com/edge-governance/edge/gateway/spending/rollup"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/gateway/store/storetest"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/policy/engine"
	"github.com/edge-governance/edge/sync/lease"
	"github.com/edge-governance/edge/sync/lease/leasetest"
	"github.com/edge-governance/edge/sync/protocol"
)

// The window is so long that no test runs across its end.
const (
	unpriced = `
teams: [{name: platform, budgets: [{max_limit: 100, reset_duration: 10Y}]}, {name: research}]
keys: [{name: laptop, team: platform}]
`
	atOneDollar  = "prices: {novel: {input: 1, output: 1}}\n"
	atSixDollars = "prices: {novel: {input: 6, output: 6}}\n"
)

// guessedCall is a million tokens of the model novel, guessed at $4.
func guessedCall(seq uint64) usage.Record {
	record := call(seq)
	record.Model, record.Tokens = "novel", usage.Tokens{Input: 1_000_000}
	record.Cost, record.Estimated, record.Guessed = 4*usage.Dollar, true, true
	return record
}

// dearestCall is the same call as version 1 records it: at $15, and not marked as a guess.
func dearestCall(seq uint64) usage.Record {
	record := guessedCall(seq)
	record.Cost, record.Guessed = 15*usage.Dollar, false
	return record
}

func dollars(n int64) usage.USD { return usage.USD(n) * usage.USD(usage.Dollar) }

func (s site) wantCost(cost, estimated int64) {
	s.t.Helper()
	must(0, s.CatchUp(s.t.Context()))
	for _, by := range spending.Groupings {
		report := s.report(rollup.Query{By: by})
		if got := report.Total; got.Cost != dollars(cost) || got.EstimatedCost != dollars(estimated) {
			s.t.Fatalf("by %s: %v with %v estimated, want $%d with $%d", by, got.Cost, got.EstimatedCost, cost, estimated)
		}
		for _, row := range report.Rows {
			if counters := row.Counters(); slices.ContainsFunc(counters[:], func(n *int64) bool { return *n < 0 }) || row.Requests == 0 {
				s.t.Fatalf("by %s, a correction went to the wrong row: %+v", by, row)
			}
		}
	}
}

func (s site) wantSettled(want int64) {
	s.t.Helper()
	must(0, s.CatchUp(s.t.Context()))
	if pool := must(s.Leases.Pools(s.t.Context()))[0]; usage.USD(pool.Settled) != dollars(want) {
		s.t.Fatalf("the budget has %v settled, want $%d", usage.USD(pool.Settled), want)
	}
}

// spender is a laptop with a real wallet.
type spender struct {
	*laptop
	*leasetest.Agent
}

func (s site) spender() spender {
	d := spender{s.enrolled("laptop"), leasetest.Start(time.Now(), must(s.Policies.Latest(s.t.Context())).Slice([]string{"laptop"}), leasetest.Disk{})}
	d.report()
	return d
}

// report syncs records and leases.
func (d spender) report(records ...any) {
	request := d.request(records...)
	request.Sections = map[string]json.RawMessage{lease.Section: must(json.Marshal(leasetest.Ask(d.Agent, time.Now(), d.Wallet.Report)))}
	reply := must(d.Sync(d.t.Context(), request))
	d.trail = d.trail.Answered(reply.Turn)
	var leases lease.Reply
	must(0, json.Unmarshal(reply.Sections[lease.Section], &leases))
	d.Hear(time.Now(), &leases)
	d.Wallet.Saved()
}

// spend charges a call to the wallet, and reports it.
func (d spender) spend(record usage.Record) {
	d.t.Helper()
	admitted, _, refusal := d.Try(time.Now(), &engine.Waiter{Call: policy.CallOf(&record), Arrived: time.Now()}, nil)
	if admitted == nil {
		d.t.Fatalf("the call was not admitted: %v", refusal)
	}
	d.Settle(time.Now(), admitted, policy.AmountsOf(&record))
	d.report(record)
}

func onEachStoreUnpriced(t *testing.T, test func(t *testing.T, s site, database string)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, database string) {
		s := serve(t, database)
		s.apply(unpriced)
		test(t, s, database)
	})
}

func TestAPriceCorrectsReportsRecordsAndBudgetsOnce(t *testing.T) {
	for price, each := range map[string]int64{atOneDollar: 1, atSixDollars: 6} {
		t.Run(price, func(t *testing.T) {
			onEachStoreUnpriced(t, func(t *testing.T, s site, _ string) {
				awake, revoked, first := s.spender(), s.spender(), guessedCall(1)
				awake.report() // hears that the budget is shared now
				awake.report() // and returns the other's part
				revoked.report()
				awake.spend(first)
				awake.spend(call(2))
				revoked.spend(guessedCall(1))
				must(s.Enrollment.Revoke(t.Context(), boss, revoked.identity.Device, ""))
				s.wantCost(9, 8)
				s.wantSettled(9)

				s.apply(unpriced + price)
				s.wantCost(2*each+1, 0)
				s.wantSettled(2*each + 1)
				if kept := must(s.Reports.Records(t.Context(), awake.identity.Device, 0)).Records[1]; usage.USD(kept.Cost) != dollars(each) || kept.Estimated {
					t.Errorf("the device's record is %+v", kept)
				}

				// None of these counts: the device's own correction, a repeated upload, and a later price.
				awake.Engine.Correct(time.Now(), []engine.Correction{{Call: policy.CallOf(&first), Admitted: time.Now(), Old: first.Cost, New: usage.Money(dollars(each))}})
				awake.report(first)
				s.apply(unpriced + "prices: {novel: {input: 9, output: 9}}\n")
				s.wantCost(2*each+1, 0)
				s.wantSettled(2*each + 1)
			})
		})
	}
}

func TestGuessesThatArriveAfterThePriceAreBookedAtIt(t *testing.T) {
	onEachStoreUnpriced(t, func(_ *testing.T, s site, _ string) {
		s.apply(unpriced + atOneDollar)
		d := s.spender()
		d.spend(guessedCall(1))
		for seq := range uint64(10) { // $150 at first figures, on a budget of $100
			d.spend(dearestCall(seq + 2))
		}
		s.wantCost(11, 0)
		s.wantSettled(11)
	})
}

func TestACorrectionStaysWithTheTeamAndBudgetsThatCountedTheCall(t *testing.T) {
	onEachStoreUnpriced(t, func(t *testing.T, s site, _ string) {
		const moved = "teams: [{name: platform}, {name: research, budgets: [{max_limit: 100, reset_duration: 10Y}]}]\nkeys: [{name: laptop, team: research}]\n"
		d := s.spender()
		d.spend(guessedCall(1))
		s.apply(moved)
		d.Update(time.Now(), must(s.Policies.Latest(t.Context())).Slice([]string{"laptop"}))
		d.report()
		d.spend(call(2))
		s.apply(moved + atOneDollar)
		s.wantCost(2, 0)
		s.wantSettled(1)
	})
}

func TestReplicasThatCorrectTogetherDoItOnce(t *testing.T) {
	onEachStoreUnpriced(t, func(t *testing.T, s site, database string) {
		d := s.spender()
		for seq := range uint64(20) {
			d.spend(guessedCall(seq + 1))
		}
		s.apply(unpriced + atOneDollar)
		var replicas sync.WaitGroup
		for range 4 {
			corrector := s.NewCorrector()
			if store.IsPostgres(database) {
				corrector = serve(t, database).NewCorrector()
			}
			replicas.Go(func() { must(0, corrector.CatchUp(t.Context())) })
		}
		replicas.Wait()
		s.wantCost(20, 0)
		s.wantSettled(20)
	})
}

func TestOnlyNewPricesHaveStoredCallsReadAgain(t *testing.T) {
	onEachStoreUnpriced(t, func(t *testing.T, s site, _ string) {
		must(s.enrolled("laptop").sync(guessedCall(1)))
		edition := func() int64 {
			must(0, s.NewCorrector().CatchUp(t.Context()))
			return must(store.One[int64](s.DB().Read(t.Context()).Row("SELECT edition FROM usage_batches")))
		}
		first := edition()
		if s.apply(unpriced + "max_wait: 3s\n"); edition() != first {
			t.Error("a change that leaves prices alone had the batch tried again")
		}
		if s.apply(unpriced + "prices: {other: {input: 1, output: 1}}\n"); edition() == first {
			t.Error("new prices were not tried")
		}
	})
}

func TestEarlierMonthsChangeOnlyOnRequest(t *testing.T) {
	onEachStoreUnpriced(t, func(t *testing.T, s site, _ string) {
		l, older, old := s.enrolled("laptop"), guessedCall(1), guessedCall(2)
		older.Time, old.Time = time.Now().AddDate(0, 0, -80), time.Now().AddDate(0, 0, -40)
		must(l.sync(older, old, guessedCall(3)))
		s.apply(unpriced + atOneDollar)
		old.Seq = 4
		must(l.sync(old))
		s.wantCost(13, 12)

		_, err := s.Reports.Reprice(t.Context(), actor.Actor{Name: "guest", Role: actor.Viewer}, spending.RepriceRequest{Since: "all"})
		wantCode(t, "a viewer", err, protocol.Forbidden)
		for _, bad := range []string{"", " ", "soon", "2999-01-01"} {
			_, err := s.Reports.Reprice(t.Context(), boss, spending.RepriceRequest{Since: bad})
			wantCode(t, "since "+bad, err, protocol.Malformed)
		}
		s.wantCost(13, 12)

		result := must(s.Reports.Reprice(t.Context(), boss, spending.RepriceRequest{Since: "60d"}))
		if result.Calls != 2 || result.Before != dollars(8) || result.After != dollars(2) || result.Models[0].Model != "novel" || result.TooOld != nil {
			t.Errorf("the result is %+v", result)
		}
		s.wantCost(7, 4)
		if actions := s.actions(); !slices.Equal(actions[:2], []string{"prices.repriced", "prices.reprice"}) {
			t.Errorf("the audit log has %v", actions)
		}

		// Expiring ahead of time takes today's hours, which must not hold a guess whose correction is still queued.
		must(0, rollup.Fold(t.Context(), s.DB()))
		must(0, s.Expire(t.Context(), time.Now().Add(gateway.DefaultKeepRecords+time.Hour)))
		result = must(s.Reports.Reprice(t.Context(), boss, spending.RepriceRequest{Since: "all"}))
		if result.Calls != 0 || result.TooOld == nil || result.TooOld.EstimatedRequests != 1 {
			t.Errorf("once the records are gone, the result is %+v", result)
		}
	})
}

func TestADamagedBatchHoldsUpNoOther(t *testing.T) {
	onEachStoreUnpriced(t, func(_ *testing.T, s site, _ string) {
		damaged := s.enrolled("laptop")
		must(damaged.sync(guessedCall(1)))
		must(s.enrolled("laptop").sync(guessedCall(1)))
		s.exec("UPDATE usage_batches SET records = $1 WHERE device = $2", []byte("noise"), damaged.identity.Device)
		s.apply(unpriced + atOneDollar)
		s.wantCost(5, 4)
	})
}

func TestRepricingCannotOverflowTheTotals(t *testing.T) {
	onEachStoreUnpriced(t, func(_ *testing.T, s site, _ string) {
		l := s.enrolled("laptop")
		must(l.sync(guessedCall(1), guessedCall(2)))
		s.exec("UPDATE devices SET reported = $1", int64(10_000_000-3)*int64(usage.Dollar))
		s.apply(unpriced + atSixDollars)
		s.wantCost(6+4, 4)
	})
}

// asVersion1Left takes from the tables what version 1 does not write.
func (s site) asVersion1Left(ctx context.Context) error {
	return s.DB().Write(ctx, func(tx *store.Tx) error {
		_, batches := tx.Exec("UPDATE usage_batches SET edition = 0, guess_month = 0, guesses = NULL")
		sums := rollup.Sums{}
		report, err := rollup.Report(tx, rollup.Query{By: strings.Join(rollup.Dimensions, ",")}, time.Now())
		for _, row := range report.Rows {
			n := row.Names
			names := rollup.Names{Customer: n[0], Team: n[1], Key: n[2], User: n[3], Device: n[4], App: n[5], Provider: n[6], Model: n[7]}
			sums.AddEstimatedCost(time.Now(), names, &usage.Record{Estimated: true, Cost: -usage.Money(row.EstimatedCost)})
		}
		return errors.Join(batches, err, sums.Queue(tx))
	})
}

func TestVersion1CallsAreFoundUnderTheTeamThatTheyWereBookedTo(t *testing.T) {
	onEachStoreUnpriced(t, func(t *testing.T, s site, _ string) {
		const moved = "teams: [{name: platform}, {name: research}]\nkeys: [{name: laptop, team: research}]\n"
		l := s.enrolled("laptop")
		must(l.sync(guessedCall(1), call(2)))
		s.apply(moved)
		must(l.sync(guessedCall(3), guessedCall(4)))
		must(0, rollup.Fold(t.Context(), s.DB()))
		must(0, s.asVersion1Left(t.Context()))
		s.wantCost(13, 12)
		s.apply(moved + atOneDollar)
		s.wantCost(4, 0)
		for _, team := range s.report(rollup.Query{By: "team"}).Rows {
			if team.Cost != dollars(2) {
				t.Errorf("team %s has %v, want $2", team.Name, team.Cost)
			}
		}
	})
}

func TestARefundLetsAThresholdBeAnnouncedAgain(t *testing.T) {
	onEachStoreUnpriced(t, func(t *testing.T, s site, _ string) {
		d := s.spender()
		for seq := range uint64(20) {
			d.spend(guessedCall(seq + 1))
		}
		var pool lease.Pool
		must(0, s.DB().Read(t.Context()).Row("SELECT state FROM lease_pools").Scan(store.JSON(&pool)))
		s.exec("INSERT INTO webhook_thresholds VALUES ($1, $2, $3, 80)", pool.Name, pool.Totals[0].Window, int64(100*usage.Dollar))
		s.apply(unpriced + atOneDollar)
		s.wantSettled(20)
		if percent := must(store.One[int64](s.DB().Read(t.Context()).Row("SELECT percent FROM webhook_thresholds"))); percent != 20 {
			t.Errorf("thresholds up to %d%% count as announced, with 20%% used", percent)
		}
	})
}
