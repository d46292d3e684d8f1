// Package approvals keeps what devices report of apps, MCP servers and bypasses, and takes admins' decisions on them.
package approvals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/findings"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/gateway/webhook"
	"github.com/edge-governance/edge/policy"
)

// Service keeps the inventory and the queue of what waits for a decision.
type Service struct {
	DB       *store.DB
	Policies *policies.Store
	Devices  *devices.Registry
	Webhook  *webhook.Outbox
	Findings *findings.Log

	census census
}

const (
	maxPending        = 1000
	maxListedRequests = 20
)

// PendingApproval is an app or MCP server that someone uses or has asked for, and that no rule covers for them.
// The queue is worked out from the inventory and the policy in force, so it is right whichever way a rule arrives or ends.
type PendingApproval struct {
	policy.Subject
	Name    string `json:"name"`
	Title   string `json:"title,omitempty"`
	Devices int64  `json:"devices"`
	// Blocked is false where the policy only monitors.
	Blocked bool      `json:"blocked"`
	Since   time.Time `json:"since"`
	// Unmet holds the approvals that would cover someone who waits, had they not expired, been pinned to another build,
	// or named an MCP server by its ID in version 1.
	Unmet []Rule `json:"unmet,omitempty"`
	// Requests holds the first few who wait: those who asked, latest first, and then those who only used it.
	Requests []ApprovalRequest `json:"requests"`
}

// ApprovalRequest is one device that waits for a decision.
type ApprovalRequest struct {
	OnDevice
	Key       string    `json:"key"`
	Team      string    `json:"team,omitempty"`
	Requested time.Time `json:"requested,omitzero"` // zero if its user has not asked
	Reason    string    `json:"reason,omitempty"`
}

// ApprovalEvent is one step of the approval flow.
type ApprovalEvent struct {
	// Action is requested, approved, denied or withdrawn.
	Action string `json:"action"`
	policy.Subject
	Name string `json:"name"`
	// Actor is the admin or, for a request, the device's owner.
	Actor  string `json:"actor"`
	Device string `json:"device,omitempty"`
	policy.Pins
	// Terms are a decision's. A request has its user's team and key there, and the reason as the note.
	policy.Terms
	// Effect is the summary of a decision's Effect.
	Effect []string  `json:"effect,omitempty"`
	Time   time.Time `json:"time"`
}

// Pending lists the apps, the MCP servers or, for "", both that wait for a decision: those that a user has asked for
// first, and then the most widespread. Words are those of a search.Query.
func (s *Service) Pending(ctx context.Context, kind string, words ...string) ([]PendingApproval, error) {
	current, err := s.policyForKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	groups, err := s.searchInstalled(ctx, kind, words)
	if err != nil {
		return nil, err
	}
	q, judge, queue := s.DB.Read(ctx), newJudge(current, store.Now()), []PendingApproval{}
	book, err := readRules(q, current)
	if err != nil {
		return nil, err
	}
	for subject, all := range groups {
		if waiting := slices.DeleteFunc(all, func(i placed) bool { return !judge.waits(i.installed) }); len(waiting) > 0 {
			queue = append(queue, pendingOf(subject, waiting, judge, book))
		}
	}
	slices.SortFunc(queue, func(a, b PendingApproval) int {
		return cmp.Or(cmp.Compare(b.asked(), a.asked()), cmp.Compare(b.Devices, a.Devices), compareSubjects(a.Subject, b.Subject))
	})
	labels, err := devices.Labels(q)
	for i := range queue {
		for j := range queue[i].Requests {
			request := &queue[i].Requests[j]
			request.DeviceLabel = labels[request.Device]
		}
	}
	return queue, err
}

// Queue sums up Pending.
type Queue struct {
	Waiting int `json:"waiting"`
}

// CountPending counts what Pending would list, in much less time.
func (s *Service) CountPending(ctx context.Context) (Queue, error) {
	current, err := s.Policies.Latest(ctx)
	if err != nil {
		return Queue{}, err
	}
	all, err := s.machines(ctx)
	judge, waiting := newJudge(current, store.Now()), map[policy.Subject]bool{}
	for i := range all {
		for j := range all[i].items {
			if item := &all[i].items[j]; !waiting[item.subject] && judge.waits(item) {
				waiting[item.subject] = true
			}
		}
	}
	return Queue{len(waiting)}, err
}

// asked is 1 if a user has asked for it, and otherwise 0.
func (p *PendingApproval) asked() int {
	if p.Requests[0].Requested.IsZero() {
		return 0
	}
	return 1
}

// pendingOf says who is waiting, and which of the subject's rules fall short for them.
func pendingOf(subject policy.Subject, waiting []placed, judge *judge, book *rulebook) PendingApproval {
	slices.SortFunc(waiting, func(a, b placed) int {
		if order := cmp.Or(b.requested.Compare(a.requested), b.lastCall.Compare(a.lastCall)); order != 0 {
			return order
		}
		return cmp.Compare(a.on.Device, b.on.Device)
	})
	p := PendingApproval{Subject: subject, Since: waiting[0].firstSeen}
	p.Name, p.Title = usualName(waiting)
	seats, weighed := map[string]bool{}, map[[2]string]bool{}
	for _, found := range waiting {
		if seats[found.on.seat] {
			continue
		}
		seats[found.on.seat] = true
		if p.Devices, p.Blocked = p.Devices+1, p.Blocked || judge.rule(found.build).blocked; found.firstSeen.Before(p.Since) {
			p.Since = found.firstSeen
		}
		if terms := [2]string{found.Key, found.Former}; !weighed[terms] {
			weighed[terms] = true
			p.addUnmet(found.build, book)
		}
		if len(p.Requests) < maxListedRequests {
			team, _ := book.current.OwnersOf(found.Key)
			p.Requests = append(p.Requests, ApprovalRequest{found.on.OnDevice, found.Key, team, found.requested, found.reason})
		}
	}
	return p
}

func (p *PendingApproval) addUnmet(b *build, book *rulebook) {
	for _, rule := range slices.Concat(book.naming(p.Subject), book.naming(policy.Subject{Kind: p.Kind, ID: b.Former})) {
		if rule.Standing == policy.Approved && book.current.Within(policy.Terms{Key: b.Key}, rule.Terms) && !slices.Contains(p.Unmet, rule) {
			p.Unmet = append(p.Unmet, rule)
		}
	}
}

// announce tells the webhook of a request or a decision, if tx commits.
func (s *Service) announce(tx *store.Tx, event ApprovalEvent) error {
	scope := ""
	if event.Action != "requested" {
		scope = " for " + policies.ScopeOf(event.Terms).String()
	}
	if event.Tool != "" {
		scope = ", only its tool " + event.Tool + "," + scope
	}
	what := map[string]string{"requested": "needs approval for", "withdrawn": "withdrew the decision on"}[event.Action]
	text := fmt.Sprintf("%s %s the %s %s%s.", event.Actor, cmp.Or(what, event.Action), event.Kind, cmp.Or(event.Name, event.ID), scope)
	return s.Webhook.Queue(tx, "approval."+event.Action, strings.Join(append([]string{text}, event.Effect...), " "), event,
		webhook.Team(event.Team), webhook.Key(event.Key))
}
