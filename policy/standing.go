package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Standing is what a policy makes of an app or an MCP server.
type Standing string

// The standings. An app that no rule matches is unvetted; an MCP server is pending.
const (
	Approved Standing = "approved"
	Denied   Standing = "denied"
	Unvetted Standing = "unvetted"
	Pending  Standing = "pending"
)

// Terms say where and until when a rule applies. With neither team nor key, it covers the fleet.
type Terms struct {
	Team      string     `json:"team,omitempty" doc:"Applies the rule to this team's keys only."`
	Key       string     `json:"key,omitempty" doc:"Applies the rule to this key only."`
	ExpiresAt *time.Time `json:"expires_at,omitempty" doc:"When the rule stops applying."`
	Note      string     `json:"note,omitempty" doc:"Why. A denial shows it to the user."`
}

// ruling is what one rule says of a subject that it matches.
type ruling struct {
	standing Standing
	terms    *Terms
	reach    int // as scope.narrowness gives it
}

// verdict is the outcome of weighing the rules that match. Its standing is empty when none applies.
type verdict struct {
	ruling
	lapsed *time.Time // when a matching approval expired
}

// weigh applies the precedence of app and MCP rules: the narrowest scope wins, and within it a denial.
func (v *verdict) weigh(r ruling, now time.Time) {
	switch {
	case r.terms.ExpiresAt != nil && !now.Before(*r.terms.ExpiresAt):
		if r.standing == Approved {
			v.lapsed = r.terms.ExpiresAt
		}
	case r.reach > v.reach, r.reach == v.reach && r.standing == Denied:
		v.ruling = r
	}
}

// scope is a key, as rules see it.
type scope struct {
	key      string
	team     string
	unsought []Key // where to seek the team, which only a team's rule needs
}

func (d *Document) scopeOf(key string) scope { return scope{key: key, unsought: d.Keys} }

// narrowness ranks a rule's scope: 3 for the key, 2 for its team, 1 for the fleet, 0 for someone else.
func (s *scope) narrowness(terms *Terms) int {
	switch {
	case terms.Key == "" && terms.Team == "":
		return 1
	case terms.Key != "" && terms.Key == s.key:
		return 3
	case terms.Key == "" && terms.Team == s.ownTeam():
		return 2
	}
	return 0
}

func (s *scope) ownTeam() string {
	for i := range s.unsought {
		if s.unsought[i].Name == s.key {
			s.team = s.unsought[i].Team
			break
		}
	}
	s.unsought = nil
	return s.team
}

// reason completes a sentence about a denied subject, or one with no approval in force.
func (v verdict) reason() string {
	if v.standing != Denied {
		if v.lapsed != nil {
			return "its approval expired on " + v.lapsed.UTC().Format(termsTimeLayout) + "."
		}
		return "it has not been approved."
	}
	text := "the policy denies it"
	if v.terms.Key != "" {
		text += fmt.Sprintf(" for key %q", v.terms.Key)
	} else if v.terms.Team != "" {
		text += fmt.Sprintf(" for team %q", v.terms.Team)
	}
	if v.terms.ExpiresAt != nil {
		text += " until " + v.terms.ExpiresAt.UTC().Format(termsTimeLayout)
	}
	if note := strings.TrimRight(strings.TrimSpace(v.terms.Note), "."); note != "" {
		text += " (" + note + ")"
	}
	return text + "."
}

const termsTimeLayout = "2 Jan 2006 15:04 MST"

// Undecided reports whether no rule matched.
func (s Standing) Undecided() bool { return s == Unvetted || s == Pending }

// NextExpiry is the first moment after a time at which an app or MCP rule ends. It is zero if none does.
func (d *Document) NextExpiry(after time.Time) (next time.Time) {
	consider := func(terms Terms) {
		if at := terms.ExpiresAt; at != nil && at.After(after) && (next.IsZero() || at.Before(next)) {
			next = *at
		}
	}
	if d != nil && d.Apps != nil {
		for _, rule := range slices.Concat(d.Apps.Approved, d.Apps.Denied) {
			consider(rule.Terms)
		}
	}
	if d != nil && d.MCP != nil {
		for _, rule := range slices.Concat(d.MCP.Approved, d.MCP.Denied) {
			consider(rule.Terms)
		}
	}
	return next
}
