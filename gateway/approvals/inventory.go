package approvals

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/rest"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

const maxListedVersions = 20

// InventoryEntry is one app or MCP server, over the whole fleet.
type InventoryEntry struct {
	policy.Subject
	Name    string `json:"name"`
	Title   string `json:"title,omitempty"`
	Devices int64  `json:"devices"`
	// People counts those who have it, and Owners names up to two. The installations name them all.
	People   int64    `json:"people"`
	Owners   []string `json:"owners"`
	Versions []string `json:"versions"`
	// Standings and Blocked count installations, since a rule can cover one team or one version.
	Standings map[policy.Standing]int64 `json:"standings"`
	Blocked   int64                     `json:"blocked"`
	FirstSeen time.Time                 `json:"first_seen"`
	LastCall  time.Time                 `json:"last_call,omitzero"`
	// Calls counts those of all an MCP server's tools.
	Calls int64       `json:"calls,omitempty"`
	Tools []ToolEntry `json:"tools,omitempty"`
}

// Installation is one item of one device, with its standing under the policy in force.
type Installation struct {
	OnDevice
	ID string `json:"id"`
	protocol.Item
	FirstSeen time.Time       `json:"first_seen"`
	Standing  policy.Standing `json:"standing"`
	Blocked   bool            `json:"blocked"`
}

// InstallationQuery picks installations. An empty field picks all.
type InstallationQuery struct {
	Kind, ID string
	Device   string // an ID or a name
	Limit    int64  // zero is all that one device can have
}

// policyForKind begins a listing of one kind, or for "" of both.
func (s *Service) policyForKind(ctx context.Context, kind string) (*policies.Policy, error) {
	if kind != "" && kind != policy.KindApp && kind != policy.KindMCP {
		return nil, protocol.Refuse(protocol.Malformed, "kind must be %s or %s, not %.40q", policy.KindApp, policy.KindMCP, kind)
	}
	return s.Policies.Latest(ctx)
}

// Inventory lists the fleet's apps, MCP servers or, for "", both. The most widespread come first.
// Words are those of a search.Query.
func (s *Service) Inventory(ctx context.Context, kind string, words ...string) ([]InventoryEntry, error) {
	current, err := s.policyForKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	groups, err := s.searchInstalled(ctx, kind, words)
	judge, entries := newJudge(current, store.Now()), make([]InventoryEntry, 0, len(groups))
	for subject, all := range groups {
		entries = append(entries, entryOf(subject, all, judge))
	}
	slices.SortFunc(entries, func(a, b InventoryEntry) int {
		return cmp.Or(cmp.Compare(b.Devices, a.Devices), compareSubjects(a.Subject, b.Subject))
	})
	return atMost(entries, store.MaxPage), err
}

func compareSubjects(a, b policy.Subject) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
}

func entryOf(subject policy.Subject, all []placed, judge *judge) InventoryEntry {
	e := InventoryEntry{Subject: subject, Standings: map[policy.Standing]int64{}, FirstSeen: all[0].firstSeen}
	seats, owners, versions := make(map[string]bool, len(all)), make(map[string]bool, len(all)), map[string]int{}
	first, last := all[0].on.Owner, ""
	for _, item := range all {
		seats[item.on.seat], owners[item.on.Owner] = true, true
		first, last = min(first, item.on.Owner), max(last, item.on.Owner)
		if versions[item.Version]++; item.firstSeen.Before(e.FirstSeen) {
			e.FirstSeen = item.firstSeen
		}
		if item.lastCall.After(e.LastCall) {
			e.LastCall = item.lastCall
		}
		ruled := judge.rule(item.build)
		if e.Standings[ruled.standing]++; ruled.blocked {
			e.Blocked++
		}
	}
	delete(versions, "")
	e.Devices, e.People, e.Owners = int64(len(seats)), int64(len(owners)), slices.Compact([]string{first, last})
	e.Versions = append([]string{}, atMost(commonestFirst(versions), maxListedVersions)...)
	if e.Name, e.Title = usualName(all); subject.Kind == policy.KindMCP {
		e.addTools(all, judge)
	}
	return e
}

// usualName is the most common, so that one device cannot rename what many have.
func usualName(all []placed) (name, title string) {
	names, titles := map[string]int{}, map[string]int{}
	for _, item := range all {
		names[item.Name]++
	}
	name = commonestFirst(names)[0]
	for _, item := range all {
		if item.Name == name {
			titles[item.Title]++
		}
	}
	return name, commonestFirst(titles)[0]
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// ServeInstallations answers with Installations.
func (s *Service) ServeInstallations(r *http.Request, _ actor.Actor) ([]Installation, error) {
	limit, err := rest.Number(r, "limit")
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	return s.Installations(r.Context(), InstallationQuery{query.Get("kind"), query.Get("id"), query.Get("device"), limit})
}

// Installations lists where things are installed. A revoked device's show only when it is asked for.
func (s *Service) Installations(ctx context.Context, query InstallationQuery) ([]Installation, error) {
	current, err := s.policyForKind(ctx, query.Kind)
	if err != nil {
		return nil, err
	}
	conditions, args := []string{"revoked = 0"}, []any{min(cmp.Or(query.Limit, protocol.MaxItems), store.MaxPage)}
	if query.Device != "" {
		device, err := s.Devices.Find(ctx, query.Device)
		if err != nil {
			return nil, err
		}
		conditions, args = []string{"device = $2"}, append(args, device.ID)
	}
	for _, filter := range [][2]string{{"kind", query.Kind}, {"i.id", query.ID}} {
		if column, value := filter[0], filter[1]; value != "" {
			args = append(args, store.Text(value, 2*protocol.MaxPath))
			conditions = append(conditions, fmt.Sprintf("%s = $%d", column, len(args)))
		}
	}
	labels, err := devices.Labels(s.DB.Read(ctx))
	if err != nil {
		return nil, err
	}
	scan := func(row store.Scanner) (Installation, error) { return scanInstallation(row, current, labels) }
	return store.All(s.DB.Read(ctx), scan,
		selectInstallations+strings.Join(conditions, " AND ")+" ORDER BY kind, i.id, owner, device, place LIMIT $1", args...)
}

const selectInstallations = `SELECT device, name, owner, i.id, description, first_seen, last_call, requested, reason, tools
	FROM installations i JOIN devices d ON d.id = i.device WHERE `

func scanInstallation(row store.Scanner, current *policies.Policy, labels map[string]string) (i Installation, err error) {
	err = row.Scan(&i.Device, &i.DeviceName, &i.Owner, &i.ID, store.JSON(&i.Description),
		store.Time(&i.FirstSeen), store.Time(&i.LastCall), store.Time(&i.Requested), &i.Reason, store.JSON(&i.Tools))
	i.DeviceLabel = labels[i.Device]
	i.Standing, i.Blocked = i.StandingIn(current.Document, store.Now())
	return i, err
}
