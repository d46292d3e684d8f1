package grants

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/lease"
)

// books reads how budgets stand at one moment.
type books struct {
	q      store.Querier
	policy *policies.Policy
	now    time.Time
	// These hold what readAhead has read.
	accounts map[string][]account
	pools    map[string]*lease.Pool
}

// account is one key on one device, or one of a key's secrets. It decides which pools a call draws on.
type account struct {
	lease.Device
	name, key string
}

// accountsOf lists a person's accounts, the latest seen first.
func (b books) accountsOf(owner string) ([]account, error) {
	if accounts, known := b.accounts[owner]; known {
		return accounts, nil
	}
	byOwner := map[string][]account{}
	err := readAccounts(b.q, []string{owner}, byOwner)
	return byOwner[owner], err
}

func readAccounts(q store.Querier, owners []string, byOwner map[string][]account) error {
	among, args := " IN ("+store.Placeholders(len(owners))+")", store.Arguments(owners)
	err := store.Each(q, func(row store.Scanner) error {
		one, keys := account{}, []string{}
		err := row.Scan(&one.Owner, &one.ID, &one.name, &one.Seat, store.JSON(&keys))
		for _, one.key = range keys {
			byOwner[one.Owner] = append(byOwner[one.Owner], one)
		}
		return err
	}, "SELECT owner, id, name, seat, key_names FROM devices WHERE owner"+among+" AND revoked = 0 ORDER BY last_seen DESC, id", args...)
	if err != nil {
		return err
	}
	// A secret with no owner is a user of its own.
	return store.Each(q, func(row store.Scanner) error {
		var one account
		err := row.Scan(&one.Owner, &one.ID, &one.key)
		one.Owner, one.name, one.Seat = cmp.Or(one.Owner, one.ID), one.ID, one.ID
		byOwner[one.Owner] = append(byOwner[one.Owner], one)
		return err
	}, "SELECT owner, id, key_name FROM key_secrets WHERE (owner"+among+" OR owner = '' AND id"+among+") AND revoked = 0 ORDER BY created DESC", args...)
}

// readAhead reads the accounts and pools of many people in a few queries. Each would otherwise take five.
func (b *books) readAhead(owners []string) error {
	slices.Sort(owners)
	b.accounts, b.pools = map[string][]account{}, map[string]*lease.Pool{}
	for some := range slices.Chunk(slices.Compact(owners), store.MaxArguments) {
		if err := readAccounts(b.q, some, b.accounts); err != nil {
			return err
		}
	}
	for _, one := range slices.Concat(slices.Collect(maps.Values(b.accounts))...) {
		terms, err := b.policy.TermsFor([]string{one.key})
		if err != nil {
			return err
		}
		for i := range terms {
			b.pools[one.PoolOf(&terms[i])] = new(lease.Pool)
		}
	}
	for some := range slices.Chunk(slices.Collect(maps.Keys(b.pools)), store.MaxArguments) {
		err := store.Each(b.q, func(row store.Scanner) error {
			name, pool := "", new(lease.Pool)
			err := row.Scan(&name, store.JSON(pool))
			b.pools[name] = pool
			return err
		}, "SELECT name, state FROM lease_pools WHERE name IN ("+store.Placeholders(len(some))+")", store.Arguments(some)...)
		if err != nil {
			return err
		}
	}
	return nil
}

// standing is one pool of a limit, with the top-ups that it has.
type standing struct {
	lease.Terms
	account account
	pool    string
	used    int64
	// withheld is set while the gateway keeps the pool back after a restore.
	withheld bool
}

func (s standing) left() int64 { return max(s.Capacity-s.used, 0) }

func (s standing) raisedUntil(until time.Time) Raise {
	return Raise{Limit: s.Spec.ID, Period: s.Spec.Period, Pool: s.pool, Until: until, Owner: s.Spec.Owner, Length: s.Spec.Schedule.Length()}
}

func (s standing) isBudget() bool { return s.Spec.Quantity == policy.Cost }

// whole reports whether the limit counts all calls of its key, and not those of one provider, model or app.
func (s standing) whole() bool { return !s.Spec.OnKey() || s.Spec.Owner.Tier == policy.TierKey }

// largeCall is what a coding agent's call may need when nothing is cached.
const largeCall = int64(3 * usage.Dollar)

// spent reports whether calls are likely to be refused. That begins before all is used, once an estimate does not fit.
// A budget of nothing for one model forbids that model, and is not taken to be spent.
func (s standing) spent() bool {
	switch {
	case s.Capacity == 0:
		return s.whole()
	case !s.isBudget():
		return s.Kind == lease.Windowed && s.left() == 0
	}
	return s.left() < largeCall && s.left() <= s.used
}

func (s standing) fullness() float64 {
	if s.Capacity == 0 {
		return 1
	}
	return float64(s.used) / float64(s.Capacity)
}

// byNeed orders budgets by how likely each is to be the one in the way, the likeliest last.
func byNeed(a, b standing) int {
	rank := func(s standing) int {
		switch {
		case s.spent():
			return 2
		case s.whole():
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.fullness(), b.fullness()), cmp.Compare(a.Spec.Schedule.Length(), b.Spec.Schedule.Length()))
}

// standingsOf lists the limits that the calls of these accounts must fit.
func (b books) standingsOf(accounts ...account) (all []standing, err error) {
	for _, one := range accounts {
		terms, err := b.policy.TermsOf(one.Device, []string{one.key})
		if err != nil {
			return nil, err
		}
		if all, err = b.appendStandings(all, one, terms); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// standingsOfTeam lists a team's limits and its customer's.
func (b books) standingsOfTeam(name string) ([]standing, error) {
	teams, customers := b.policy.Document.Teams, b.policy.Document.Customers
	var part policy.Document
	if t := slices.IndexFunc(teams, func(team policy.Team) bool { return strings.EqualFold(team.Name, name) }); t >= 0 {
		part.Teams = teams[t : t+1]
		if c := slices.IndexFunc(customers, func(customer policy.Customer) bool { return customer.Name == teams[t].Customer }); c >= 0 {
			part.Customers = customers[c : c+1]
		}
	}
	terms, err := lease.TermsOf(&part)
	if err != nil {
		return nil, err
	}
	for i := range terms {
		terms[i] = b.policy.ToppedUp(terms[i], terms[i].ID)
	}
	return b.appendStandings(nil, account{}, terms)
}

func (b books) appendStandings(all []standing, one account, terms []lease.Terms) ([]standing, error) {
	for i := range terms {
		if terms[i].Spec.Monitor {
			continue
		}
		next := standing{Terms: terms[i], account: one, pool: one.PoolOf(&terms[i])}
		pool, err := b.pool(next.pool)
		if err != nil {
			return nil, err
		}
		next.used, next.withheld = pool.Position(&terms[i], b.now).Settled, pool.Doubt.Open
		all = append(all, next)
	}
	return all, nil
}

// pool gives an empty one for a pool that nobody has drawn on.
func (b books) pool(name string) (*lease.Pool, error) {
	if pool := b.pools[name]; pool != nil {
		return pool, nil
	}
	pool, err := store.OptionalJSON[lease.Pool](b.q.Row("SELECT state FROM lease_pools WHERE name = $1", name))
	return cmp.Or(pool, new(lease.Pool)), err
}

// standingsFor lists the limits that a grant's person or team has now.
func (b books) standingsFor(grant *Grant) ([]standing, error) {
	if grant.Team != "" {
		return b.standingsOfTeam(grant.Team)
	}
	accounts, err := b.accountsOf(grant.Owner)
	if err != nil {
		return nil, err
	}
	return b.standingsOf(accounts...)
}

// applies reports whether the person or the team still draws on a pool that the grant raises.
func (b books) applies(grant *Grant) (bool, error) {
	limits, err := b.standingsFor(grant)
	return slices.ContainsFunc(limits, grant.raises), err
}

func (g *Grant) raises(limit standing) bool {
	return slices.ContainsFunc(g.Budgets, func(raise Raise) bool { return raise.Pool == limit.pool })
}

func only[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}
