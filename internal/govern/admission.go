package govern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edge-governance/edge/internal/memcap"
	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
)

// Admit is the one way to an AI host. It refuses a request, or gives the Call that must follow it to its End.
// It may first hold the request for a limit, until ctx ends.
func (g *Governor) Admit(ctx context.Context, sender Sender, r *Request) (*Call, *Refused) {
	call := g.callFor(sender, r)
	call.record.Routed, call.record.GatewayCharged = r.Routed, r.GatewayCharged
	if call.request.Kind == provider.Unknown && !r.WebSocket {
		path, _, _ := strings.Cut(r.URI, "?")
		call.unknownPath = hostPath{r.HostName, path, r.writes()}
		if g.billing.has(call.unknownPath) {
			call.request.Kind = provider.Call
		}
	}
	var refused *Refused
	switch {
	case r.WebSocket:
		refused = call.admitHandshake(ctx, r)
	case call.request.Counts():
		refused = call.admitCounted(ctx, r)
	default:
		refused = call.admitUncounted(ctx, r)
	}
	if refused != nil {
		return nil, refused
	}
	call.request.Body, call.header = nil, nil // the transport reuses them
	return call, nil
}

// Vet is Admit without the limits, for a request that may be answered without a provider.
// It reserves nothing. It records a refusal, and the findings in a request that is no call.
func (g *Governor) Vet(sender Sender, r *Request) (*provider.Request, *Refused) {
	call := g.callFor(sender, r)
	unreadable := call.read(context.Background(), r)
	call.record.Model = call.request.Model
	if refusal := call.decide(ModelCall, unreadable); refusal != nil {
		return nil, call.refuse(refusal)
	}
	if call.handBack(r); !call.request.Counts() {
		call.recordFindings()
	}
	return &call.request, nil
}

// Overhead follows a request that Edge itself makes for the sender. No rule or limit refuses it, and the usage in
// its reply is booked and charged when the Call ends.
func (g *Governor) Overhead(sender Sender, r *Request) *Call {
	call := g.callFor(sender, r)
	if err := call.read(context.Background(), r); err == nil {
		call.record.Model = call.request.Model
	}
	return call
}

func (c *Call) admitCounted(ctx context.Context, r *Request) *Refused {
	body, err := r.Body.Read()
	if err != nil && !errors.Is(err, provider.ErrTooLarge) && !errors.Is(err, memcap.ErrFull) {
		return c.answer(&policy.Refusal{Cause: policy.CauseUnreadable, Message: "The request's body broke off."})
	}
	c.received = time.Now()
	if err == nil {
		err = c.inspect(ctx, r, body)
	}
	if err == nil && c.request.Kind == provider.Call {
		err = c.inspectBatch(r)
	}
	if refused := c.admit(ctx, err, 0); refused != nil {
		return refused
	}
	c.handBack(r)
	if asking, changed := c.request.AskForUsage(r.Header); changed {
		r.Body.Replace(asking)
		c.askedForUsage = true
	}
	return nil
}

// admitUncounted reserves nothing. Unless the request is known to be free, its reply is still read for usage.
func (c *Call) admitUncounted(ctx context.Context, r *Request) *Refused {
	var refusal *policy.Refusal
	switch {
	case c.request.Content == provider.Prompt && c.rules.guard != nil:
		// Coding agents have a file's tokens counted before any turn holds it.
		refusal = c.decide(Prompt, c.read(ctx, r))
	case c.isGuardedUpload(r):
		refusal = c.decide(Prompt, c.readForGuard(ctx, r))
	case c.request.Content != provider.NoContent || c.request.Kind == provider.Unknown:
		refusal = c.decide(Unread, nil)
	default:
		refusal = c.decide(Housekeeping, nil)
	}
	if refusal != nil && !neededToShowRefusal(c.request.Endpoint, r.Body) {
		return c.refuse(refusal)
	}
	c.handBack(r)
	c.recordFindings()
	c.followBatch(r)
	c.unmetered = c.request.Kind == provider.Free && c.batch.step == provider.NoBatchStep && !r.Host.DescribesLogin(r.URI)
	return nil
}

// neededToShowRefusal picks the one kind of call that even a blocked app may make: without it, the app
// never reaches a turn, whose refusal it would show. Such a call has no query and no body to hold a prompt.
func neededToShowRefusal(endpoint provider.Endpoint, body Body) bool {
	if endpoint.StartUp != provider.Stalls {
		return false
	}
	content, err := body.Read()
	return err == nil && len(content) == 0
}

// callFor starts to follow an HTTP request.
func (g *Governor) callFor(sender Sender, r *Request) *Call {
	call := g.newCall(sender, r.HostName, r.Header, provider.Request{Endpoint: r.Endpoint()})
	call.span = g.options.Recorder.StartSpan(&call.request.Endpoint, r.URI, r.Header)
	call.login, call.header = g.loginOf(r, &call.request.Endpoint), r.Header
	call.notePayer(r)
	return call
}

func (g *Governor) newCall(sender Sender, hostName string, header provider.Header, request provider.Request) *Call {
	call := &Call{governor: g, rules: g.options.Rules(), sender: sender, request: request}
	call.record = usage.Record{Time: time.Now(), Provider: request.Host.Provider, Host: hostName, Model: request.Endpoint.Model}
	call.record.App, call.record.Key = sender.Names()
	if sender.Work != nil {
		call.record.Work = sender.Work.Begin(header)
	}
	call.received = call.record.Time
	return call
}

// read inspects the whole request, and says why if it cannot.
func (c *Call) read(ctx context.Context, r *Request) error {
	body, err := r.Body.Read()
	if err != nil {
		return err
	}
	return c.inspect(ctx, r, body)
}

func (c *Call) inspect(ctx context.Context, r *Request, body []byte) error {
	request, err := c.request.InspectDecoded(r.Header, r.decode(ctx, body))
	if err != nil {
		c.request.Model, c.request.Body = c.request.Endpoint.Model, body
		return err
	}
	c.request = request
	return nil
}

// admit takes an inspected call as far as the journal. unreadable is why it could not be inspected, if so.
func (c *Call) admit(ctx context.Context, unreadable error, minimumPrompt int64) *Refused {
	c.record.Model, c.record.Subscription = c.request.Model, c.expectPlan()
	if refusal := c.decide(ModelCall, unreadable); refusal != nil {
		return c.refuse(refusal)
	}
	c.noteOtherModels()
	c.estimate(minimumPrompt)
	return c.reserve(ctx)
}

// decide puts the call to the rules, and has its record say what they would have refused.
func (c *Call) decide(traffic Traffic, unreadable error) *policy.Refusal {
	verdict := c.rules.Decide(c.received, c.governor.options.Engine, Question{
		Traffic: traffic, Program: c.sender.Program, Host: c.record.Host, Call: policy.CallOf(&c.record),
		request: &c.request, unreadable: unreadable, call: c,
	})
	c.note(verdict.Noted)
	c.record.Findings = verdict.Findings
	return verdict.Refusal
}

// estimate gives the record the amounts to reserve.
func (c *Call) estimate(minimumPrompt int64) {
	g, record := c.governor, &c.record
	record.Tokens, record.Estimated = g.estimates.Predict(record.App, &c.request, minimumPrompt), true
	estimate := c.rules.Prices.Estimate(&c.request, record.Tokens)
	record.Cost, record.Guessed, record.Basis = estimate.Cost, estimate.Guessed, estimate.Basis
	switch {
	case c.batch.step == provider.BatchSubmit:
		c.estimateBatch()
	case c.request.Background:
		c.estimateBackground()
	default:
		c.estimateCases()
	}
}

// estimateCases prices the call's good case, which must fit a budget, and its bad case, which later calls allow for.
func (c *Call) estimateCases() {
	good, bad := c.governor.estimates.Cases(c.record.App, &c.request, c.record.Tokens)
	c.goodCost, c.badCost, c.badOutput = c.costOf(good), c.costOf(bad), bad.Output
}

func (c *Call) costOf(tokens usage.Tokens) usage.Money {
	return c.rules.Prices.Estimate(&c.request, tokens).Cost
}

// reserve takes the record's estimate from the limits, and journals it.
func (c *Call) reserve(ctx context.Context) (refused *Refused) {
	defer func() {
		if refused != nil {
			c.settleOwn(nil)
		}
	}()
	g, record := c.governor, &c.record
	estimate := policy.AmountsOf(record).Between(c.goodCost, c.badCost)
	err := c.reserveOwn(ctx, estimate)
	if err == nil {
		c.reservation, err = g.gate.Admit(ctx, policy.CallOf(record), estimate)
	}
	if err != nil {
		if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
			return c.refuse(g.explainHolds(refusal))
		}
		return c.answer(&policy.Refusal{Cause: policy.CauseUnavailable, Message: "The call was cancelled while it was held for a limit."})
	}
	c.reservation.Objection.Note(record)
	if keeper := c.sender.Keeper; keeper != nil {
		if refusal := keeper.Reserve(ctx, record, &c.reservation.Rate); refusal != nil {
			g.options.Engine.Cancel(time.Now(), &c.reservation)
			return c.refuse(refusal)
		}
	}
	if err := c.journal(); err != nil {
		g.options.Engine.Cancel(time.Now(), &c.reservation)
		if refusal, ok := errors.AsType[*policy.Refusal](err); ok { // the journal has its own words
			return c.refuse(refusal)
		}
		return c.refuse(&policy.Refusal{Cause: policy.CauseUnavailable, Message: fmt.Sprintf(
			"It cannot be recorded, so it was not sent (%v). Free some disk space and try again.", err)})
	}
	c.admitting = time.Since(c.received)
	return nil
}

// journal keeps the call at the amounts that were reserved for it.
func (c *Call) journal() (err error) {
	c.record.Time, c.record.Key = c.reservation.At, c.reservation.Key
	c.handle, err = c.books().Begin(&c.record, c.reservation.Mark)
	c.journalled = err == nil
	return err
}

var smallestCall = policy.Amounts{Tokens: usage.Tokens{Input: 1}, Cost: 1}

// dryRun gives the refusal that the smallest call to model would get now, and reserves nothing.
func (c *Call) dryRun(model string) *policy.Refusal {
	call := policy.CallOf(&c.record)
	call.Model = model
	return cmp.Or(c.ownExhausted(), c.governor.options.Engine.Explain(time.Now(), call, smallestCall).Refusal)
}

// note records what enforcement would have refused.
func (c *Call) note(refusal *policy.Refusal) {
	if refusal != nil {
		c.record.Cause, c.record.Reason = string(refusal.Cause), refusal.Message
	}
}
