package avoidable

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/internal/provider/price"
	"github.com/edge-governance/edge/internal/usage"
)

const (
	// Lookback is how far before a period an Audit must see calls. A longer pause is no break, but a new start.
	Lookback = 24 * time.Hour
	// maxSessions bounds those that are followed at once.
	maxSessions = 20_000
)

// Audit finds causes in calls that it is shown in order of ending.
type Audit struct {
	since    time.Time
	prices   priceBook
	sessions map[string]*session
	causes   [causeCount]Cause
	total    usage.Totals
	unjudged int64
}

// New starts an audit. Calls before since only say what the caches held.
func New(prices *provider.Prices, since time.Time) *Audit {
	return &Audit{since: since, prices: priceBook{prices, map[*price.Model]flatModel{}}, sessions: map[string]*session{}, causes: descriptions}
}

// finding is what one cause added to one call. The zero value is none.
type finding struct {
	cause  cause
	cost   usage.Money
	onPlan bool
}

// count adds a finding, or with a sign of -1 takes it back.
func (a *Audit) count(f finding, sign int64) {
	if f.cost <= 0 {
		return
	}
	c := &a.causes[f.cause]
	if c.Calls += sign; f.onPlan {
		c.SubscriptionValue += usage.USD(sign) * usage.USD(f.cost)
	} else {
		c.Cost += usage.USD(sign) * usage.USD(f.cost)
	}
}

// Add takes the next call.
func (a *Audit) Add(record *usage.Record) {
	inPeriod := !record.Time.Before(a.since)
	if inPeriod {
		a.total.Add(record)
	}
	if record.Tokens.Prompt() == 0 || record.Job != "" { // a job's tokens may be the sum of many calls
		return
	}
	s := a.sessionOf(record)
	if record.Outcome != usage.Completed {
		s.noteCut(record, inPeriod)
		if inPeriod {
			a.unjudged++
		}
		return
	}
	attempts := s.attemptsBefore(record)
	var miss cacheMiss
	if !record.Estimated || record.Guessed { // its tokens are the provider's
		miss = s.follow(record)
		a.count(miss.disproved, -1)
	}
	if !inPeriod {
		return
	}
	call, known := a.prices.priced(record)
	switch {
	case !known:
		a.unjudged++
	case len(attempts) > 0:
		a.judgeRetries(call, attempts)
	default:
		a.judge(call, miss)
	}
}

// judge takes the causes off a call one by one.
func (a *Audit) judge(call pricedCall, miss cacheMiss) {
	without := func(c cause, change func()) finding {
		before := call.cost
		change()
		call.cost = min(before, call.price(call.tokens))
		found := finding{c, before - call.cost, call.onPlan}
		a.count(found, +1)
		return found
	}
	if miss.tokens > 0 {
		found := without(miss.cause, func() { call.tokens = readFromCache(call.tokens, miss.tokens) })
		if miss.cause == modelChanged {
			miss.left.blamed = found
		}
	}
	if isFast(call.extras.Tier) {
		without(fastMode, func() { call.extras.Tier = "" })
	}
	if flat := a.prices.withoutSteps(call.quote.Model); call.tokens.Prompt() > flat.upTo {
		without(longContext, func() { call.quote.Model = flat.Model })
	}
}

// judgeRetries counts each sending of a prompt but the first. The output that was cut short is only an estimate, and is left out.
func (a *Audit) judgeRetries(last pricedCall, attempts []attempt) {
	count := func(prompt usage.Tokens) {
		prompt.Output, prompt.Reasoning = 0, 0
		a.count(finding{retries, last.price(prompt), last.onPlan}, +1)
	}
	for i, earlier := range attempts {
		if !earlier.inPeriod {
			continue
		}
		if a.unjudged--; i > 0 {
			count(earlier.tokens)
		}
	}
	count(last.tokens)
}

func isFast(tier string) bool {
	return tier == price.FastTier || tier == price.PriorityTier || tier == price.UltrafastTier || tier == price.OptimizedTier
}

// readFromCache gives a call's tokens as they would be if so many more had been in the cache.
func readFromCache(t usage.Tokens, count int64) usage.Tokens {
	written := min(count, t.CacheWrite)
	t.CacheWrite1h = max(0, t.CacheWrite1h-max(0, written-(t.CacheWrite-t.CacheWrite1h))) // the cheaper writes go first
	t.CacheRead, t.CacheWrite, t.Input = t.CacheRead+count, t.CacheWrite-written, t.Input-(count-written)
	return t
}

// sessionOf gives a call with no session one of its own, since nothing says which calls came before it.
func (a *Audit) sessionOf(record *usage.Record) *session {
	s := a.sessions[record.Session]
	if s == nil {
		if s = new(session); record.Session == "" {
			return s
		}
		if len(a.sessions) >= maxSessions {
			a.forgetOlderHalf()
		}
		a.sessions[record.Session] = s
	}
	s.lastSeq = record.Seq
	return s
}

func (a *Audit) forgetOlderHalf() {
	seqs := make([]uint64, 0, len(a.sessions))
	for _, s := range a.sessions {
		seqs = append(seqs, s.lastSeq)
	}
	slices.Sort(seqs)
	maps.DeleteFunc(a.sessions, func(_ string, s *session) bool { return s.lastSeq <= seqs[len(seqs)/2] })
}

// Report gives what has been found.
func (a *Audit) Report() Report {
	report := Report{Since: a.since, Causes: []Cause{}, Total: a.total, Unjudged: a.unjudged}
	for _, c := range a.causes {
		if c.Calls > 0 {
			report.Causes, report.Avoidable = append(report.Causes, c), report.Avoidable+c.Cost
		}
	}
	slices.SortStableFunc(report.Causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.SubscriptionValue, a.SubscriptionValue))
	})
	return report
}
