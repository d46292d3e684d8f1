package grants

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/audit"
	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/events"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/gateway/webhook"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

const (
	// requestsLock is held to add or close a request.
	requestsLock = "budget requests"
	// requestsPerHour is how many of one person's requests are taken. Later ones wait on the device.
	requestsPerHour = 10
	keepRequests    = 3 * protocol.BudgetRequestLife
)

// Request is a person's request for a top-up. Each person has at most one that is open.
type Request struct {
	ID         string `json:"id"`
	Owner      string `json:"owner"`
	Device     string `json:"device"`
	DeviceName string `json:"device_name"`
	// Dollars is zero if they named no amount.
	Dollars   float64   `json:"amount_usd,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Requested time.Time `json:"requested"`
	Key       string    `json:"key"`
	Team      string    `json:"team,omitempty"`
	// Budget is the one most in their way. It is left out if they have none.
	Budget *BudgetUse `json:"budget,omitempty"`
	protocol.BudgetAnswer
	AnsweredBy string `json:"answered_by,omitempty"`
}

// BudgetUse is how much of a budget has been reported spent.
type BudgetUse struct {
	Limit  string       `json:"limit"`
	Owner  policy.Owner `json:"owner"`
	Period string       `json:"reset_duration"`
	Max    usage.USD    `json:"max_usd"`
	Used   usage.USD    `json:"used_usd"`
}

func (u *BudgetUse) String() string {
	return fmt.Sprintf("%s of %s %s for %s", usage.Money(u.Used), usage.Money(u.Max), policy.PeriodInWords(u.Period), u.Owner)
}

// Asked is the amount in words.
func (r *Request) Asked() string {
	if r.Dollars == 0 {
		return "a top-up"
	}
	return usage.FromDollars(r.Dollars).String()
}

// TakeRequest answers the budget section of a sync. It mends what is odd in a request, since an error would stop the sync.
func (s *Service) TakeRequest(x *devices.Sync, raw []byte) (any, error) {
	var asked protocol.BudgetRequest
	if err := json.Unmarshal(raw, &asked); err != nil {
		return nil, protocol.Refuse(protocol.Malformed, "the budget request cannot be read: %v", err)
	}
	// The owner is part of the ID, so that no device can read or replace another person's request.
	id := "request-" + hex.EncodeToString(store.Hash(x.Device.Owner + "\n" + asked.ID)[:5])
	known, err := findRequest(x.Tx, "id = $1", id)
	if known == nil && err == nil {
		known = &Request{
			ID: id, Owner: x.Device.Owner, Device: x.Device.ID, DeviceName: x.Device.Name, Dollars: min(max(asked.Dollars, 0), protocol.MaxTopUp),
			Reason: store.Text(asked.Reason, protocol.MaxReason), Requested: earlier(cmp.Or(store.AsStored(asked.Requested), x.Now), x.Now),
		}
		err = s.open(x, known)
	}
	if err != nil {
		return nil, err
	}
	return known.BudgetAnswer, nil
}

// open puts a request in the queue, in place of the person's last.
func (s *Service) open(x *devices.Sync, request *Request) error {
	tx := x.Tx
	if err := tx.Lock(requestsLock); err != nil {
		return err
	}
	var lately int64
	err := tx.Row("SELECT COUNT(*) FROM budget_requests WHERE owner = $1 AND received > $2", request.Owner, x.Now.Add(-time.Hour).UnixMilli()).Scan(&lately)
	if request.State = protocol.RequestUnsent; err != nil || lately >= requestsPerHour {
		return err
	}
	last, err := findRequest(tx, "owner = $1 AND closed = 0", request.Owner)
	if err == nil && last != nil {
		last.BudgetAnswer = protocol.BudgetAnswer{State: protocol.RequestReplaced, Answered: x.Now}
		err = last.save(tx)
	}
	if err != nil {
		return err
	}
	request.State = protocol.RequestOpen
	if _, err := (books{q: tx, policy: x.Policy, now: x.Now}).describe(request); err != nil {
		return err
	}
	added, err := tx.Exec("INSERT INTO budget_requests (id, owner, received, closed, state) VALUES ($1, $2, $3, 0, $4) ON CONFLICT DO NOTHING",
		request.ID, request.Owner, x.Now.UnixMilli(), store.JSON(request))
	if err != nil || added == 0 || last != nil && last.Dollars == request.Dollars && last.Reason == request.Reason {
		return err
	}
	asks := sentence(audit.WithReason(fmt.Sprintf("%s asks for %s", request.Owner, request.Asked()), request.Reason))
	if err := audit.Record(tx, actor.Gateway, "budget.request", request.Owner, asks); err != nil {
		return err
	}
	if request.Budget != nil {
		asks += fmt.Sprintf(" Spent: %s.", request.Budget)
	}
	return s.Webhook.Queue(tx, "budget.requested", asks+" Answer on the dashboard's Top-ups page, or see `edge-gateway grants`.", request, webhook.Key(request.Key))
}

// describe fills in how the person stands now, and reports whether they still have a device or a key.
func (b books) describe(request *Request) (present bool, err error) {
	accounts, err := b.accountsOf(request.Owner)
	if err != nil || len(accounts) == 0 {
		return false, err
	}
	if asking := only(accounts, func(a account) bool { return a.ID == request.Device }); len(asking) > 0 {
		accounts = asking
	}
	limits, err := b.standingsOf(accounts...)
	request.Key, request.Budget = accounts[0].key, nil
	// A budget that others share is named only if it is spent, or they have none of their own.
	budgets := only(limits, func(s standing) bool { return s.isBudget() && (s.Spec.OnKey() || s.spent()) })
	if len(budgets) == 0 {
		budgets = only(limits, standing.isBudget)
	}
	if len(budgets) > 0 {
		worst := slices.MaxFunc(budgets, byNeed)
		request.Key = worst.account.key
		request.Budget = &BudgetUse{worst.Spec.ID, worst.Spec.Owner, worst.Spec.Period, usage.USD(worst.Capacity), usage.USD(worst.used)}
	}
	request.Team, _ = b.policy.OwnersOf(request.Key)
	return true, err
}

// described leaves out the requests of people who have been removed.
func (b books) described(all []*Request) ([]*Request, error) {
	listed := []*Request{}
	for _, request := range all {
		present, err := b.describe(request)
		if err != nil {
			return nil, err
		}
		if present {
			listed = append(listed, request)
		}
	}
	return listed, nil
}

func findRequest(q store.Querier, where string, args ...any) (*Request, error) {
	return store.OptionalJSON[Request](q.Row("SELECT state FROM budget_requests WHERE "+where, args...))
}

// awaiting finds a request by its ID, or a person's open one. It fails unless that still waits for an answer.
func awaiting(q store.Querier, idOrOwner string) (*Request, error) {
	request, err := findRequest(q, "id = $1 OR owner = $1 AND closed = 0 ORDER BY CASE WHEN id = $1 THEN 0 ELSE 1 END", tidyID(idOrOwner))
	switch {
	case err != nil:
		return nil, err
	case request == nil:
		return nil, protocol.Refuse(protocol.NotFound, "there is no open request %.80q; `edge-gateway grants` lists them", idOrOwner)
	case request.AnsweredBy != "":
		return nil, protocol.Refuse(protocol.Conflict, "%s has already %s this request of %s", request.AnsweredBy, request.State, request.Owner)
	case request.State.Final():
		return nil, protocol.Refuse(protocol.Conflict, "this request of %s is no longer open (%s); `edge-gateway grants` lists those that are", request.Owner, request.State)
	}
	return request, nil
}

// answeredBy gives the request that an order answers, or nil.
func (b books) answeredBy(order Order) (*Request, error) {
	if order.Request == "" {
		return findRequest(b.q, "owner = $1 AND closed = 0", order.Owner)
	}
	request, err := awaiting(b.q, order.Request)
	if err != nil {
		return nil, err
	}
	if _, err := b.describe(request); err != nil {
		return nil, err
	}
	if order.Owner != request.Owner && (order.Team == "" || !strings.EqualFold(order.Team, request.Team)) {
		return nil, protocol.Refuse(protocol.Conflict, "that request is from %s, so the grant must be for them or their team", request.Owner)
	}
	return request, nil
}

// close answers a request. Its device hears at its next sync.
func (r *Request) close(tx *store.Tx, who actor.Actor, answer protocol.BudgetAnswer) error {
	r.BudgetAnswer, r.AnsweredBy = answer, who.Name
	r.Answered = store.Now()
	return r.save(tx)
}

func (r *Request) save(tx *store.Tx) error {
	_, err := tx.Exec("UPDATE budget_requests SET closed = $1, state = $2 WHERE id = $3", store.Time(&r.Answered), store.JSON(r), r.ID)
	return err
}

// Decline closes a request, named by its ID or its owner. The person is shown the reason.
func (s *Service) Decline(ctx context.Context, who actor.Actor, idOrOwner, reason string) (request *Request, err error) {
	if reason, err = tidyReason(reason); err != nil {
		return nil, err
	}
	err = s.DB.Write(ctx, func(tx *store.Tx) (err error) {
		if err = tx.Lock(requestsLock); err == nil {
			request, err = awaiting(tx, idOrOwner)
		}
		if err == nil {
			err = request.close(tx, who, protocol.BudgetAnswer{State: protocol.RequestDeclined, Note: reason})
		}
		if err != nil {
			return err
		}
		declined := audit.WithReason(fmt.Sprintf("declined the request of %s for %s", request.Owner, request.Asked()), reason)
		if err := audit.Record(tx, who, "budget.decline", request.Owner, declined); err != nil {
			return err
		}
		return s.Webhook.Queue(tx, "budget.declined", sentence(who.Name+" "+declined), request, webhook.Key(request.Key))
	})
	if err == nil {
		// On its own, since a sync takes the locks of wakes and of requests in the other order. Without it, the next sync does.
		_ = s.DB.Write(ctx, func(tx *store.Tx) error { return events.Wake(tx, request.Device) })
	}
	return request, err
}

// ExpireRequests closes the requests that nobody has answered in time, and forgets old ones.
func (s *Service) ExpireRequests(ctx context.Context, now time.Time) error {
	return s.DB.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(requestsLock); err != nil {
			return err
		}
		old, err := store.All(tx, store.OneJSON[Request], "SELECT state FROM budget_requests WHERE closed = 0 AND received < $1", now.Add(-protocol.BudgetRequestLife).UnixMilli())
		for _, request := range old {
			request.BudgetAnswer = protocol.BudgetAnswer{State: protocol.RequestLapsed, Answered: now}
			err = cmp.Or(err, request.save(tx))
		}
		if err == nil {
			_, err = tx.Exec("DELETE FROM budget_requests WHERE closed > 0 AND closed < $1", now.Add(-keepRequests).UnixMilli())
		}
		return err
	})
}
