package approvals

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/internal/search"
	"github.com/edge-governance/edge/policy"
)

// ServeInventory answers with Inventory, narrowed by a search.
func (s *Service) ServeInventory(r *http.Request, _ actor.Actor) ([]InventoryEntry, error) {
	kind, words := searchOf(r)
	return s.Inventory(r.Context(), kind, words...)
}

// ServePending answers with Pending, narrowed by a search.
func (s *Service) ServePending(r *http.Request, _ actor.Actor) ([]PendingApproval, error) {
	kind, words := searchOf(r)
	queue, err := s.Pending(r.Context(), kind, words...)
	return atMost(queue, maxPending), err
}

// ServeDecisions answers with the Decisions that match by their own texts, or by what devices report of their subjects.
func (s *Service) ServeDecisions(r *http.Request, _ actor.Actor) ([]ListedDecision, error) {
	kind, words := searchOf(r)
	decisions, err := s.Decisions(r.Context(), kind)
	if err != nil || len(words) == 0 {
		return decisions, err
	}
	groups, err := s.installedBySubject(r.Context(), kind)
	found := matching(groups, words)
	return slices.DeleteFunc(decisions, func(d ListedDecision) bool {
		return !found[folded(policy.Subject{Kind: d.Kind, ID: d.ID})] && !words.Matches(d.ID, d.Tool, d.Actor, string(d.Standing), d.State, d.Conditions())
	}), err
}

func searchOf(r *http.Request) (kind string, words search.Query) {
	return r.URL.Query().Get("kind"), search.For(r.URL.Query().Get("search"))
}

// searchInstalled is installedBySubject without the subjects that do not match.
func (s *Service) searchInstalled(ctx context.Context, kind string, words search.Query) (map[policy.Subject][]placed, error) {
	groups, err := s.installedBySubject(ctx, kind)
	found := matching(groups, words)
	maps.DeleteFunc(groups, func(subject policy.Subject, _ []placed) bool { return !found[folded(subject)] })
	return groups, err
}

// matching gives the subjects, folded, of which some installation matches.
func matching(groups map[policy.Subject][]placed, words search.Query) map[policy.Subject]bool {
	found := map[policy.Subject]bool{}
	for subject, all := range groups {
		subject = folded(subject)
		found[subject] = found[subject] || slices.ContainsFunc(all, func(i placed) bool {
			return words.Matches(subject.ID, i.Name, i.Title, i.Path, i.on.Owner, i.on.DeviceName, i.reason)
		})
	}
	return found
}
