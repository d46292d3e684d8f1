package grants

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/lease"
)

const (
	// TendEvery is how often Tend should run.
	TendEvery = time.Second
	// recountEvery is how often a grant looks whether devices have reported on a window that has ended.
	recountEvery = 15 * time.Second
)

// Raise is what a grant adds to one budget.
type Raise struct {
	Limit  string    `json:"limit"`
	Period string    `json:"reset_duration"`
	Pool   string    `json:"pool"`
	Until  time.Time `json:"until"`
	// Owner and Length are the budget's, by which a like one is found after a move.
	Owner  policy.Owner  `json:"owner"`
	Length time.Duration `json:"length_ns"`
	// Spent is what went under earlier budgets, and is not counted on this one.
	Spent usage.USD `json:"spent_usd,omitempty"`
	// Windows are those that have been topped up. A grant that outlasts one is spent once, not once in each.
	Windows []Portion `json:"windows,omitempty"`
}

// Portion is what one window had of a grant. The grant is spent after all that the window had before it.
type Portion struct {
	Index  int64     `json:"index"`
	Before usage.USD `json:"before_usd"`
	Amount usage.USD `json:"amount_usd"`
	// Used is counted once the window has ended. What silent devices hold of it counts until they report.
	Used usage.USD `json:"used_usd"`
}

// takenBy is how much of the portion goes when so much of its window is used.
func (p *Portion) takenBy(used int64) usage.USD {
	return min(max(usage.USD(used)-p.Before, 0), p.Amount)
}

// Tend ends the grants whose time has come, and passes what is left of the others to a new window.
func (s *Service) Tend(ctx context.Context, now time.Time) error {
	const due = "FROM grants WHERE due > 0 AND due <= $1"
	var some bool
	if err := s.DB.Read(ctx).Row("SELECT EXISTS (SELECT 1 "+due+")", now.UnixMilli()).Scan(&some); err != nil || !some {
		return err
	}
	_, err := s.Policies.Revise(ctx, actor.Gateway, func(tx *store.Tx, current *policies.Policy, next *policies.Draft) error {
		grants, err := store.All(tx, store.OneJSON[Grant], "SELECT state "+due+" ORDER BY created, id", now.UnixMilli())
		if err != nil {
			return err
		}
		var changes []string
		for _, grant := range grants {
			changed, err := books{q: tx, policy: current, now: now}.advance(tx, grant)
			switch {
			case err != nil:
				return err
			case grant.State == Expired:
				next.Action, changes = "grant.expire", append(changes, fmt.Sprintf("the grant of %s (%s) expired", grant, grant.ID))
			case changed:
				changes = append(changes, fmt.Sprintf("the grant of %s (%s) passed to a new window", grant, grant.ID))
			}
		}
		if next.Change = strings.Join(changes, "; "); next.Action == "" && len(changes) > 0 {
			next.Action = "grant.carry"
		}
		return nil
	})
	return err
}

type topUp struct {
	pool         string
	amount, ends int64
}

// advance stores a grant with the top-ups that it has now, and reports whether those have changed.
func (b books) advance(tx *store.Tx, grant *Grant) (changed bool, err error) {
	if grant.State == Active && !b.now.Before(grant.Until) {
		grant.State, grant.Closed = Expired, grant.Until
	}
	before, err := store.All(tx, func(row store.Scanner) (t topUp, err error) {
		err = row.Scan(&t.pool, &t.amount, &t.ends)
		return t, err
	}, "SELECT pool, amount, ends FROM top_ups WHERE grant_id = $1", grant.ID)
	if err == nil {
		_, err = tx.Exec("DELETE FROM top_ups WHERE grant_id = $1", grant.ID)
	}
	if err != nil {
		return false, err
	}
	var due time.Time
	var kept int
	for i := range grant.Budgets {
		raise := &grant.Budgets[i]
		if grant.State != Active || !b.now.Before(raise.Until) {
			continue
		}
		now, again, err := b.topUpNow(raise, int64(grant.Amount-raise.Spent))
		if err == nil && now.amount > 0 {
			kept, changed = kept+1, changed || !slices.Contains(before, now)
			_, err = tx.Exec("INSERT INTO top_ups (grant_id, pool, amount, ends) VALUES ($1, $2, $3, $4)", grant.ID, now.pool, now.amount, now.ends)
		}
		if err != nil {
			return false, err
		}
		if due.IsZero() || again.Before(due) {
			due = again
		}
	}
	_, err = tx.Exec("INSERT INTO grants (id, created, due, state) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET due = excluded.due, state = excluded.state",
		grant.ID, store.Time(&grant.Created), store.Time(&due), store.JSON(grant))
	return changed || kept != len(before), err
}

// topUpNow gives what a raise adds to its pool now, and when to ask again.
func (b books) topUpNow(raise *Raise, amount int64) (_ topUp, again time.Time, err error) {
	all, err := lease.TermsOf(b.policy.Document)
	if err != nil {
		return topUp{}, again, err
	}
	id, _ := lease.SplitPool(raise.Pool)
	at := slices.IndexFunc(all, func(terms lease.Terms) bool { return terms.ID == id })
	switch {
	case at < 0: // the budget has left the policy, and may return
		return topUp{}, earlier(raise.Until, b.now.Add(recountEvery)), nil
	case all[at].Kind != lease.Windowed:
		return topUp{raise.Pool, amount, raise.Until.UnixMilli()}, raise.Until, nil
	}
	window := all[at].Spec.Schedule.At(b.now)
	ends := earlier(raise.Until, window.End)
	pool, err := b.pool(raise.Pool)
	if err != nil {
		return topUp{}, again, err
	}
	used, unreported := raise.recount(pool, window.Index)
	if again = ends; unreported {
		again = earlier(ends, b.now.Add(recountEvery))
	}
	if last := len(raise.Windows) - 1; last < 0 || raise.Windows[last].Index < window.Index {
		var others int64
		others, err = b.toppedUp(raise.Pool)
		raise.Windows = append(raise.Windows, Portion{Index: window.Index, Before: usage.USD(all[at].Capacity + others)})
	}
	left := max(amount-used, 0)
	current := &raise.Windows[len(raise.Windows)-1]
	current.Amount = max(current.Amount, usage.USD(left))
	return topUp{raise.Pool, left, ends.UnixMilli()}, again, err
}

// toppedUp is what the stored top-ups add to a pool, which in a revision can be more than the policy knows of.
func (b books) toppedUp(pool string) (sum int64, err error) {
	err = b.q.Row("SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM top_ups WHERE pool = $1 AND ends > $2", pool, b.now.UnixMilli()).Scan(&sum)
	return sum, err
}

// recount adds up what the windows before current have taken of the grant, and reports whether that may still fall.
func (r *Raise) recount(pool *lease.Pool, current int64) (used int64, unreported bool) {
	for i := range r.Windows {
		portion := &r.Windows[i]
		if portion.Index >= current {
			continue
		}
		// A pool forgets a window after a week, and the last count then stands.
		if at := slices.IndexFunc(pool.Totals, func(total lease.Total) bool { return total.Window == portion.Index }); at >= 0 {
			total := pool.Totals[at]
			portion.Used = portion.takenBy(total.Settled + total.Outstanding)
			unreported = unreported || total.Outstanding > 0 && portion.Used > 0
		}
		used += int64(portion.Used)
	}
	return used, unreported
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
