package approvals

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/abridge"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

// What happens to the calls of an app, or to those that offer an MCP server.
const (
	Allowed   = "allowed"
	Monitored = "monitored" // they pass, with no approval
	Blocked   = "blocked"
)

const maxNamedOwners = 5

// Effect is what a verdict does to one subject. The preview, the reply, the audit log and the webhook all tell it.
// A policies.Effect says which rules differ, and this says what follows for the installations that devices report.
type Effect struct {
	// Ruling is the decision as it is stored, with any pins that it keeps. A withdrawal has the standing that it ends.
	policy.Ruling
	KeptPins bool `json:"kept_pins,omitempty"` // some of its pins are an earlier approval's
	// Ends lists the decisions that are replaced or withdrawn.
	Ends []policies.Decision `json:"ends,omitempty"`
	// Outcomes compares the devices in the scope that have the subject.
	Outcomes []Outcome `json:"outcomes"`
	// Exceptions are the rules that keep part of the scope from following the verdict.
	Exceptions []Rule `json:"exceptions,omitempty"`
	// Partial is set where there is an exception, or a device on which what is approved stays blocked.
	Partial bool `json:"partial"`
	// Summary says it all in sentences.
	Summary []string `json:"summary"`
}

// Outcome counts the devices on which a subject goes from one state to another, or stays in one.
type Outcome struct {
	Before  string `json:"before"`
	After   string `json:"after"`
	Devices int64  `json:"devices"`
	// Silent counts those of them that are out of touch, and keep their policy until they return.
	Silent int64 `json:"silent,omitempty"`
	// Owners names the first few of People.
	Owners []string `json:"owners"`
	People int64    `json:"people"`

	seats, owners map[string]bool
}

func (e *Effect) stateOf(item *protocol.Description, document *policy.Document, now time.Time) string {
	standing, blocked := item.StandingIn(document, now)
	if e.Tool != "" {
		standing, blocked = document.ToolStanding(item.MCPServer(), e.Tool, item.Key, now)
	}
	switch {
	case blocked:
		return Blocked
	case standing.Undecided():
		return Monitored
	}
	return Allowed
}

func reaches(reach *policy.Document, item *protocol.Description) bool {
	standing, _ := item.StandingIn(reach, time.Time{})
	return standing == policy.Denied
}

// measure completes effects, given the rules that will be in force.
func measure(q store.Querier, next *rulebook, after *policies.Policy, verdict string, effects []Effect) error {
	reported, err := store.All(q, store.OneJSON[protocol.Description], "SELECT DISTINCT description FROM installations JOIN devices d ON d.id = device WHERE revoked = 0")
	if err != nil {
		return err
	}
	now := store.Now()
	earlier, later := newJudge(next.current, now), newJudge(after, now)
	for i := range effects {
		e := &effects[i]
		// A path can be that of a catalogue app, and a name that of several servers, so the ID alone would miss some.
		reach := reachOf(e.Subject, policy.Pins{})
		covers := func(item *protocol.Description) bool {
			return reaches(reach, item) && next.current.Within(policy.Terms{Key: item.Key}, e.Terms)
		}
		items := slices.DeleteFunc(slices.Clone(reported), func(item *protocol.Description) bool { return !covers(item) })
		err := eachHolder(q, items, func(item *protocol.Description, h holder) {
			if covers(item) {
				e.count(e.stateOf(item, earlier.partFor(item.Key), now), e.stateOf(item, later.partFor(item.Key), now), h, now)
			}
		})
		if err != nil {
			return err
		}
		e.weigh(next, verdict, items, now)
		e.Summary = e.summarise(verdict, next, now)
		if verdict != Withdraw {
			e.Summary = append(e.Summary, e.aboutVersions(items)...)
		}
	}
	return nil
}

type holder struct {
	seat, owner string
	lastSeen    time.Time
}

// eachHolder visits every installation that has the ID of one of the items.
func eachHolder(q store.Querier, items []*protocol.Description, visit func(*protocol.Description, holder)) error {
	visited := map[policy.Subject]bool{}
	for _, item := range items {
		subject := item.Subject()
		if visited[subject] {
			continue
		}
		visited[subject] = true
		err := store.Each(q, func(row store.Scanner) error {
			var description protocol.Description
			var h holder
			err := row.Scan(store.JSON(&description), &h.seat, &h.owner, store.Time(&h.lastSeen))
			visit(&description, h)
			return err
		}, `SELECT description, seat, owner, last_seen FROM installations i JOIN devices d ON d.id = i.device
			WHERE revoked = 0 AND kind = $1 AND i.id = $2 ORDER BY owner, last_seen DESC`, subject.Kind, subject.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Effect) count(before, after string, h holder, now time.Time) {
	i := slices.IndexFunc(e.Outcomes, func(o Outcome) bool { return o.Before == before && o.After == after })
	if i < 0 {
		i, e.Outcomes = len(e.Outcomes), append(e.Outcomes, Outcome{Before: before, After: after, seats: map[string]bool{}, owners: map[string]bool{}})
	}
	o := &e.Outcomes[i]
	if !o.seats[h.seat] {
		o.seats[h.seat] = true
		if o.Devices++; now.Sub(h.lastSeen) > devices.SilentAfter {
			o.Silent++
		}
	}
	if !o.owners[h.owner] {
		o.owners[h.owner] = true
		if o.People++; len(o.Owners) < maxNamedOwners {
			o.Owners = append(o.Owners, h.owner)
		}
	}
}

// weigh finds the rules that go against the verdict, whether or not a device has met them yet.
func (e *Effect) weigh(next *rulebook, verdict string, items []*protocol.Description, now time.Time) {
	var rules []Rule
	for _, rule := range next.rules {
		if folded(rule.Subject).Tool != folded(e.Subject).Tool {
			continue
		}
		if folded(rule.Subject) == folded(e.Subject) || slices.ContainsFunc(items, func(item *protocol.Description) bool { return reaches(rule.reach, item) }) {
			rules = append(rules, rule)
		}
	}
	if verdict == Withdraw {
		e.Exceptions = next.prevailing(rules, e.Standing, e.Terms, now)
	} else {
		e.Exceptions = next.exceptionsTo(e.Ruling, rules, now)
	}
	e.Outcomes = append([]Outcome{}, e.Outcomes...)
	slices.SortFunc(e.Outcomes, func(a, b Outcome) int { return strings.Compare(a.String(), b.String()) })
	e.Partial = len(e.Exceptions) > 0 || verdict == Approve && slices.ContainsFunc(e.Outcomes, func(o Outcome) bool { return o.After != Allowed })
}

func (e *Effect) summarise(verdict string, next *rulebook, now time.Time) (lines []string) {
	for _, rule := range e.Exceptions {
		lines = append(lines, sentence(fmt.Sprintf("Still %s by %s %s", rule.Standing, cmp.Or(rule.Actor, "the policy's text"), conditions(rule.Ruling))))
	}
	for _, outcome := range e.Outcomes {
		lines = append(lines, outcome.String())
	}
	if len(e.Outcomes) == 0 {
		lines = append(lines, "No device of "+policies.ScopeOf(e.Terms).String()+" has reported it.")
	}
	for _, ended := range e.Ends {
		noun := map[policy.Standing]string{policy.Approved: "approval", policy.Denied: "denial"}[ended.Standing]
		lines = append(lines, sentence(fmt.Sprintf("Ends the %s by %s %s", noun, ended.Actor, ended.Conditions())))
	}
	if verdict == Approve {
		lines = append(lines, e.aboutPins(next, now)...)
	}
	return lines
}

// aboutPins tells what an approval's pins leave out, and where a lack of them lets other builds past another rule's.
func (e *Effect) aboutPins(next *rulebook, now time.Time) (lines []string) {
	pinned := e.Pins != policy.Pins{}
	if e.KeptPins {
		lines = append(lines, "It keeps the pins of the earlier approval.")
	}
	if pinned && e.Partial && len(e.Exceptions) == 0 {
		lines = append(lines, "It covers only the builds that match its pins.")
	}
	for _, rule := range next.naming(e.Subject) {
		overlaps := next.current.Within(rule.Terms, e.Terms) || next.current.Within(e.Terms, rule.Terms)
		if rule.Standing != policy.Approved || !overlaps || expired(rule.Terms, now) || pinned == (rule.Pins != policy.Pins{}) {
			continue
		}
		other := fmt.Sprintf("the approval by %s %s", cmp.Or(rule.Actor, "the policy's text"), conditions(rule.Ruling))
		if pinned {
			lines, e.Partial = append(lines, sentence("Other builds still run, under "+other)), true
		} else {
			lines = append(lines, sentence("Any build will run, despite the pins of "+other))
		}
	}
	return lines
}

func (o Outcome) String() string {
	where := fmt.Sprintf("on %d devices", o.Devices)
	if o.Devices == 1 {
		where = "on 1 device"
	}
	where += " (" + abridge.Text(o.Owners, int(o.People)) + ")"
	if o.Before == o.After {
		return fmt.Sprintf("Stays %s %s.", o.After, where)
	}
	text := fmt.Sprintf("Goes from %s to %s %s", o.Before, o.After, where)
	if o.Silent > 0 {
		text += fmt.Sprintf(", on %d of them only once back in touch", o.Silent)
	}
	return text + "."
}

func conditions(ruling policy.Ruling) string { return policies.Decision{Ruling: ruling}.Conditions() }

// sentence ends text, which may end in a user's note, with one full stop.
func sentence(text string) string { return strings.TrimRight(text, ".") + "." }
