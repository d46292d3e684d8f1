package grants

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/lease"
)

// FollowEdits keeps grants on the budgets that a revision gives other pools. It runs once their use has been carried.
func FollowEdits(tx *store.Tx, current, next *policies.Policy) error {
	all, err := inForce(tx)
	if err != nil || len(all) == 0 {
		return err
	}
	before, beforeErr := current.Terms()
	after, afterErr := next.Terms()
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	became := map[string]string{}
	for _, edit := range lease.Edits(before, after) {
		became[edit.From.ID] = edit.To.ID
	}
	succeeds := func(raise *Raise, budget standing) bool {
		id, _ := lease.SplitPool(raise.Pool)
		return became[id] == budget.ID
	}
	b := books{q: tx, policy: next, now: store.Now()}
	for _, grant := range all {
		if !slices.ContainsFunc(grant.Budgets, func(r Raise) bool { id, _ := lease.SplitPool(r.Pool); return became[id] != "" }) {
			continue
		}
		if err := b.follow(tx, grant, succeeds); err != nil {
			return err
		}
	}
	return nil
}

// FollowMove takes a person's grants to the keys that they have now. It runs in a revision, once their use has been carried.
func FollowMove(tx *store.Tx, current *policies.Policy, owner string) error {
	all, err := inForce(tx)
	if err != nil {
		return err
	}
	b := books{q: tx, policy: current, now: store.Now()}
	for _, grant := range only(all, func(g *Grant) bool { return g.Owner == owner }) {
		if stays, err := b.applies(grant); err != nil {
			return err
		} else if stays {
			continue
		}
		if err := b.follow(tx, grant, coversTheSameCalls); err != nil {
			return err
		}
	}
	return nil
}

func coversTheSameCalls(raise *Raise, budget standing) bool {
	old, owner := raise.Owner, budget.Spec.Owner
	return budget.Spec.OnKey() && strings.EqualFold(old.Provider, owner.Provider) && strings.EqualFold(old.Model, owner.Model) && strings.EqualFold(old.App, owner.App)
}

// follow puts each raise of a grant on the budget that suits it. They stay on one account, so the amount is spent once.
func (b books) follow(tx *store.Tx, grant *Grant, suits func(*Raise, standing) bool) error {
	limits, err := b.standingsFor(grant)
	if err != nil {
		return err
	}
	limits = only(limits, standing.isBudget)
	var followed []Raise
	var taken account
	// Where there are fewer budgets than raises, the one that lasts longest is kept.
	for _, raise := range slices.SortedStableFunc(slices.Values(grant.Budgets), func(x, y Raise) int { return y.Until.Compare(x.Until) }) {
		suitable := only(limits, func(s standing) bool { return s.pool == raise.Pool || suits(&raise, s) })
		if len(suitable) == 0 || !b.now.Before(raise.Until) {
			continue
		}
		budget := slices.MinFunc(suitable, raise.byLikeness)
		if budget.pool != raise.Pool {
			if raise, err = b.transfer(raise, budget); err != nil {
				return err
			}
		}
		followed, taken = append(followed, raise), budget.account
		limits = only(limits, func(s standing) bool { return s.account == taken && s.pool != budget.pool })
		if grant.Key, grant.Device = taken.key, ""; budget.Spec.Per == policy.PerDevice {
			grant.Device = taken.name
		}
	}
	if len(followed) == 0 {
		return nil
	}
	grant.Budgets, grant.Until = followed, slices.MaxFunc(followed, func(x, y Raise) int { return x.Until.Compare(y.Until) }).Until
	_, err = b.advance(tx, grant)
	return err
}

// byLikeness puts first the budgets of the raise's own device, and among those the one with the nearest period.
func (r *Raise) byLikeness(x, y standing) int {
	_, subject := lease.SplitPool(r.Pool)
	elsewhere := func(s standing) int {
		if s.account.Seat == subject {
			return 0
		}
		return 1
	}
	distance := func(s standing) float64 {
		ratio := float64(s.Spec.Schedule.Length()) / float64(max(r.Length, time.Second))
		return max(ratio, 1/ratio)
	}
	return cmp.Or(cmp.Compare(elsewhere(x), elsewhere(y)), cmp.Compare(distance(x), distance(y)))
}

// transfer gives the raise of another budget that leaves as much of the grant unspent. What was spent of it is taken
// off, but for the part that the new budget counts itself: $20 of $50 must not cost both the budget and the grant.
func (b books) transfer(old Raise, to standing) (Raise, error) {
	pool, err := b.pool(old.Pool)
	if err != nil {
		return old, err
	}
	spent, lately := old.Spent, usage.USD(0)
	if last := len(old.Windows) - 1; last >= 0 {
		before, _ := old.recount(pool, old.Windows[last].Index)
		lately = old.Windows[last].settledIn(pool)
		spent += usage.USD(before) + lately
	}
	others, err := b.toppedUp(to.pool)
	size, used := usage.USD(to.Capacity-b.policy.TopUpOf(to.pool)+others), usage.USD(to.used)
	counted := min(max(used-size, 0), spent)
	// An edit carries all of a window's use, and a move carries it only to a budget of the person's own.
	if to.Spec.Per != "" || to.Spec.Owner.Tier == old.Owner.Tier && strings.EqualFold(to.Spec.Owner.Name, old.Owner.Name) {
		counted = max(counted, min(lately, used))
	}
	raise := to.raisedUntil(old.Until)
	raise.Spent = spent - counted
	if to.Kind == lease.Windowed {
		raise.Windows = []Portion{{Index: to.Spec.Schedule.At(b.now).Index, Before: max(size, used-counted)}}
	} else {
		raise.Until = earlier(raise.Until, b.now.Add(raise.Length))
	}
	return raise, err
}

// settledIn is what has been reported spent of the portion.
func (p *Portion) settledIn(pool *lease.Pool) usage.USD {
	for _, total := range pool.Totals {
		if total.Window == p.Index {
			return p.takenBy(total.Settled)
		}
	}
	return 0
}
