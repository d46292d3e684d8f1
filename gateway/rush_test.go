package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge-governance/edge/gateway/spending/correction"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/gateway/store/storetest"
	"github.com/edge-governance/edge/gateway/trial"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy/engine"
	"github.com/edge-governance/edge/sync/protocol"
)

func TestABusyGatewayStillLeasesToACallThatWaits(t *testing.T) {
	t.Parallel()
	l := openLeasing(t, storetest.SQLite(t), "keys: [{name: k, "+decade100+"}]")
	d, now := l.enrol("one", dev1, "k"), time.Now()
	l.FillSyncSlots()
	waiter := &engine.Waiter{Arrived: now}
	if call, _, _ := d.Try(now, waiter, nil); call != nil {
		t.Fatal("a call passed with no lease")
	}
	if err := d.exchangeBy(func() time.Time { return now }); err != nil {
		t.Fatal(err)
	}
	if call, _, refusal := d.Try(now, waiter, nil); call == nil {
		t.Errorf("the call was not admitted: %v", refusal)
	}
}

func TestUploadsOfOnePersonDoNotDeadlockInTheTrial(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.Postgres(t))
	records, places := make([]usage.Record, 40), make([]correction.Place, 40)
	for i := range records {
		records[i] = call(1)
		records[i].WouldRefuse, places[i].At = fmt.Sprint("rule ", i%4), time.Now().Add(-time.Duration(i/4)*time.Hour)
	}
	const uploads = 4
	var attempts atomic.Int64
	var all errgroup.Group
	for range uploads {
		all.Go(func() error {
			return s.DB().Write(t.Context(), func(tx *store.Tx) error {
				attempts.Add(1)
				return trial.Note(tx, records, places)
			})
		})
	}
	if err := all.Wait(); err != nil || attempts.Load() != uploads {
		t.Errorf("%d uploads took %d attempts: %v", uploads, attempts.Load(), err)
	}
}

func TestTheTrialCountsNoCallBeforeTheStartThatItStates(t *testing.T) {
	onEachStore(t, func(t *testing.T, s site) {
		l, hour := s.enrolled("laptop"), time.Now().Truncate(time.Hour).Add(-2*time.Hour)
		for seq, minute := range []int{-10, 10, 50} {
			record := call(uint64(seq + 1))
			record.Time, record.WouldRefuse = hour.Add(time.Duration(minute)*time.Minute), "a budget"
			must(l.sync(record))
		}
		since := "/?since=" + hour.Add(25*time.Minute).UTC().Format(time.RFC3339)
		got := must(s.Trial.ServeReport(httptest.NewRequest(http.MethodGet, since, nil), boss))
		if !got.Since.Equal(hour) || got.People[0].Refused != 2 {
			t.Errorf("since %v it has %+v", got.Since, got.People)
		}
	})
}

func TestAnInventoryThatAVersion1ReplicaStoresIsListed(t *testing.T) {
	onEachStore(t, func(t *testing.T, s site) {
		s.enrolled("laptop").has(used("aider", "1", "~/aider"))
		before := must(s.Approvals.Inventory(t.Context(), ""))
		for _, statement := range []string{"DELETE FROM installations", "UPDATE inventories SET digest = 'next'"} {
			must(0, s.DB().Write(t.Context(), func(tx *store.Tx) error { _, err := tx.Exec(statement); return err }))
		}
		if after := must(s.Approvals.Inventory(t.Context(), "")); len(before) != 1 || len(after) != 0 {
			t.Errorf("%d were listed, and then %d", len(before), len(after))
		}
	})
}

func TestASearchReachesPastTheEndOfTheQueue(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	for device := range 11 {
		var items []protocol.Item
		for i := range 100 {
			name := fmt.Sprintf("server-%04d", device*100+i)
			items = append(items, configured(name, "npm:"+name, "claude-code"))
		}
		s.enrolled("laptop").has(items...)
	}
	for search, want := range map[string]int{"server": 1000, "server-1099": 1} {
		if got := must(s.Approvals.ServePending(httptest.NewRequest(http.MethodGet, "/?search="+search, nil), boss)); len(got) != want {
			t.Errorf("%s finds %d, want %d", search, len(got), want)
		}
	}
	if got := must(s.Approvals.Inventory(t.Context(), "", "server-1099")); len(got) != 1 {
		t.Errorf("the inventory finds %d", len(got))
	}
	if got := must(s.Approvals.CountPending(t.Context())); got.Waiting != 1100 {
		t.Errorf("the count is %d", got.Waiting)
	}
}
