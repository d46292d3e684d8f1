// Package grants tops up budgets for a time, and keeps the queue of people who have asked for that.
//
// A grant is a policy revision whose top-ups raise lease pools (see policies.Policy.SliceOf), so it reaches devices of
// any version, and the inference routes, as every change of policy does.
package grants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/audit"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/gateway/webhook"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

// Service makes, lists and ends grants.
type Service struct {
	DB       *store.DB
	Policies *policies.Store
	Webhook  *webhook.Outbox
}

// State is how a grant stands.
type State string

// The states of a grant.
const (
	Active  State = "active"
	Expired State = "expired"
	Ended   State = "ended" // early, by an admin
)

// Grant is an amount that a person or a team may spend beyond their budget.
type Grant struct {
	ID string `json:"id"`
	// Owner and Key are set on a person's grant, and Team on a team's. Device is set where the budget is per device.
	Owner  string `json:"owner,omitempty"`
	Key    string `json:"key,omitempty"`
	Device string `json:"device,omitempty"`
	Team   string `json:"team,omitempty"`

	Amount  usage.USD `json:"amount_usd"`
	Until   time.Time `json:"until"`
	Reason  string    `json:"reason,omitempty"`
	Actor   string    `json:"actor"`
	Created time.Time `json:"created"`
	State   State     `json:"state"`
	Closed  time.Time `json:"closed,omitzero"`
	EndedBy string    `json:"ended_by,omitempty"`
	Budgets []Raise   `json:"budgets"`
	// NoEffect is set in a list, on an active grant whose budgets no longer apply to the person or the team.
	NoEffect bool `json:"no_effect,omitempty"`
}

// Whom names the person or the team.
func (g *Grant) Whom() string {
	if g.Team != "" {
		return "team " + g.Team
	}
	return g.Owner
}

func (g *Grant) String() string {
	return fmt.Sprintf("%s to %s until %s", usage.Money(g.Amount), g.Whom(), g.Until.UTC().Format(timeLayout))
}

const timeLayout = "2 Jan 2006 15:04 MST"

func (g *Grant) about() policy.Owner {
	if g.Team != "" {
		return webhook.Team(g.Team)
	}
	return webhook.Key(g.Key)
}

// Order asks for a grant.
type Order struct {
	Owner   string  `json:"owner,omitempty"`
	Team    string  `json:"team,omitempty"`
	Dollars float64 `json:"amount_usd"`
	// Until is the end of each budget's window when it is left out.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// Key, Device and Budget narrow which budget is raised. Budget is a period, such as 1M, or a limit's ID.
	Key    string `json:"key,omitempty"`
	Device string `json:"device,omitempty"`
	Budget string `json:"budget,omitempty"`
	// Request is the ID of the request that this answers. If another admin has answered it, nothing is granted.
	Request string `json:"request,omitempty"`
}

// Outcome is a grant and its effect.
type Outcome struct {
	Grant
	// Effect says how each budget changes, and Warnings what else limits the spending.
	Effect   []string `json:"effect"`
	Warnings []string `json:"warnings"`
	// StillRefused is set when something that the grant does not lift goes on refusing calls.
	StillRefused bool `json:"still_refused"`

	request *Request // the one that it answers, or nil
}

// Preview says what Make would do.
func (s *Service) Preview(ctx context.Context, who actor.Actor, order Order) (*Outcome, error) {
	q := s.DB.Read(ctx)
	current, err := s.Policies.In(q)
	if err != nil {
		return nil, err
	}
	return plan(books{q: q, policy: current, now: store.Now()}, who, order)
}

// Make puts a grant in force, and answers the person's request if one is open.
func (s *Service) Make(ctx context.Context, who actor.Actor, order Order) (outcome *Outcome, err error) {
	_, err = s.Policies.Revise(ctx, who, func(tx *store.Tx, current *policies.Policy, next *policies.Draft) error {
		if err := tx.Lock(requestsLock); err != nil {
			return err
		}
		b := books{q: tx, policy: current, now: store.Now()}
		if outcome, err = plan(b, who, order); err != nil {
			return err
		}
		grant := &outcome.Grant
		grant.ID = "grant-" + store.NewID()[:10]
		if _, err := b.advance(tx, grant); err != nil {
			return err
		}
		if outcome.request != nil {
			answer := protocol.BudgetAnswer{State: protocol.RequestGranted, Granted: order.Dollars, Until: grant.Until}
			if err := outcome.request.close(tx, who, answer); err != nil {
				return err
			}
		}
		next.Action, next.Change = "grant.make", audit.WithReason(fmt.Sprintf("granted %s (%s)", grant, grant.ID), grant.Reason)
		next.Change = strings.Join(append(append([]string{sentence(next.Change)}, outcome.Effect...), outcome.Warnings...), " ")
		text := sentence(audit.WithReason(fmt.Sprintf("%s granted %s", who.Name, grant), grant.Reason))
		return s.Webhook.Queue(tx, "budget.granted", strings.Join(append([]string{text}, outcome.Warnings...), " "), outcome, grant.about())
	})
	return outcome, err
}

// End takes back what is unspent of a grant.
func (s *Service) End(ctx context.Context, who actor.Actor, id, reason string) (grant *Grant, err error) {
	if reason, err = tidyReason(reason); err != nil {
		return nil, err
	}
	_, err = s.Policies.Revise(ctx, who, func(tx *store.Tx, current *policies.Policy, next *policies.Draft) error {
		grant, err = store.OptionalJSON[Grant](tx.Row("SELECT state FROM grants WHERE id = $1", tidyID(id)))
		switch {
		case err != nil:
			return err
		case grant == nil:
			return protocol.Refuse(protocol.NotFound, "there is no grant %.40q; `edge-gateway grants` lists their IDs", id)
		case grant.State != Active:
			return protocol.Refuse(protocol.Conflict, "the grant of %s has already %s", grant, grant.State)
		}
		b := books{q: tx, policy: current, now: store.Now()}
		grant.State, grant.Closed, grant.EndedBy = Ended, b.now, who.Name
		if _, err := b.advance(tx, grant); err != nil {
			return err
		}
		next.Action, next.Change = "grant.end", audit.WithReason(fmt.Sprintf("ended the grant of %s (%s)", grant, grant.ID), reason)
		text := sentence(audit.WithReason(fmt.Sprintf("%s ended the grant of %s", who.Name, grant), reason))
		return s.Webhook.Queue(tx, "budget.grant_ended", text, grant, grant.about())
	})
	return grant, err
}

// EndAllOf closes a person's request and ends their grants, and gives how many grants those were.
func (s *Service) EndAllOf(ctx context.Context, who actor.Actor, owner, reason string) (ended int64, _ error) {
	if _, err := s.Decline(ctx, who, owner, reason); err != nil && !errors.Is(err, protocol.NotFound) {
		return 0, err
	}
	all, err := inForce(s.DB.Read(ctx))
	for _, grant := range only(all, func(g *Grant) bool { return g.Owner == owner }) {
		if _, err := s.End(ctx, who, grant.ID, reason); err == nil {
			ended++
		} else if !errors.Is(err, protocol.Conflict) { // it has just ended anyway
			return ended, err
		}
	}
	return ended, err
}

// inForce lists the active grants, the oldest first.
func inForce(q store.Querier) ([]*Grant, error) {
	return store.All(q, store.OneJSON[Grant], "SELECT state FROM grants WHERE due > 0 ORDER BY created, id")
}

// List is the queue and the grants.
type List struct {
	// Requests are the open ones, the oldest first.
	Requests []*Request `json:"requests"`
	// Grants are all that are active, and then the latest 200 others. Each part has the newest first.
	Grants []*Grant `json:"grants"`
}

// List lists the open requests and the grants.
func (s *Service) List(ctx context.Context) (list List, err error) {
	b := books{q: s.DB.Read(ctx), now: store.Now()}
	if b.policy, err = s.Policies.In(b.q); err != nil {
		return list, err
	}
	open, err := store.All(b.q, store.OneJSON[Request], "SELECT state FROM budget_requests WHERE closed = 0 ORDER BY received, id")
	if err != nil {
		return list, err
	}
	if list.Grants, err = inForce(b.q); err != nil {
		return list, err
	}
	var owners []string
	for _, request := range open {
		owners = append(owners, request.Owner)
	}
	for _, grant := range only(list.Grants, func(g *Grant) bool { return g.Team == "" }) {
		owners = append(owners, grant.Owner)
	}
	if err := b.readAhead(owners); err != nil {
		return list, err
	}
	if list.Requests, err = b.described(open); err != nil {
		return list, err
	}
	slices.Reverse(list.Grants)
	for _, grant := range list.Grants {
		applies, err := b.applies(grant)
		if err != nil {
			return list, err
		}
		grant.NoEffect = !applies
	}
	past, err := store.All(b.q, store.OneJSON[Grant], "SELECT state FROM grants WHERE due = 0 ORDER BY created DESC, id LIMIT 200")
	list.Grants = append(list.Grants, past...)
	return list, err
}

func tidyID(id string) string {
	return strings.ToLower(store.Text(strings.TrimSpace(id), protocol.MaxName))
}

func tidyReason(reason string) (string, error) {
	if reason = strings.Join(strings.Fields(reason), " "); len(reason) > protocol.MaxReason {
		return "", protocol.Refuse(protocol.Malformed, "the reason is %d bytes long; keep it to %d", len(reason), protocol.MaxReason)
	}
	return store.Text(reason, protocol.MaxReason), nil
}

func sentence(text string) string {
	if strings.TrimRight(text, ".!?") != text {
		return text
	}
	return text + "."
}
