package findings

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/rest"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/quickjson"
	"github.com/edge-governance/edge/internal/search"
	"github.com/edge-governance/edge/sync/protocol"
)

// Filter picks findings. An empty field picks all, and letter case does not matter.
type Filter struct {
	Class, Action, Owner, Team, App string
	Device                          string // an ID or a name
	Search                          string // words, each in any of a finding's texts
	// Since and Until pick the findings that were going on between them.
	Since, Until  time.Time
	Offset, Limit int64 // a Limit of zero is 100
}

// ServeList answers with List.
func (l *Log) ServeList(r *http.Request, _ actor.Actor) ([]Finding, error) {
	offset, offsetErr := rest.Number(r, "offset")
	limit, limitErr := rest.Number(r, "limit")
	since, until, periodErr := rest.Period(r)
	unknown := rest.OnlyParameters(r, "class", "action", "owner", "team", "app", "device", "search", "since", "until", "offset", "limit")
	if err := cmp.Or(unknown, offsetErr, limitErr, periodErr); err != nil {
		return nil, err
	}
	get := func(name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }
	return l.List(r.Context(), Filter{
		Class: get("class"), Action: get("action"), Owner: get("owner"), Team: get("team"), App: get("app"), Device: get("device"),
		Search: get("search"), Since: since, Until: until, Offset: offset, Limit: limit,
	})
}

// List lists findings, the last seen first.
func (l *Log) List(ctx context.Context, filter Filter) ([]Finding, error) {
	filter.Class, filter.Action = strings.ToLower(filter.Class), strings.ToLower(filter.Action)
	if err := filter.check(); err != nil {
		return nil, err
	}
	// SQL narrows by class and time. The rest is folded text, so rows are read until the page is full.
	listed, words, skip, limit := []Finding{}, search.For(filter.Search), filter.Offset, cmp.Or(filter.Limit, 100)
	names, labels, err := devices.NamesAndLabels(l.DB.Read(ctx))
	if err != nil {
		return nil, err
	}
	err = store.Ahead(l.DB.Read(ctx), store.One[[]byte], func(text []byte) error {
		var found Finding
		if err := quickjson.Unmarshal(text, &found); err != nil {
			return err
		}
		found.DeviceName, found.Summary = names[found.Device], found.describe()
		if !filter.picks(&found, words) {
			return nil
		}
		if skip--; skip < 0 {
			found.DeviceLabel = labels[found.Device]
			listed = append(listed, found)
		}
		if int64(len(listed)) == limit {
			return errPageFull
		}
		return nil
	}, "SELECT finding FROM findings WHERE $1 IN ('', class) AND last_seen >= $2 ORDER BY last_seen DESC, source, class, place", filter.Class, store.Time(&filter.Since))
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return listed, err
}

var errPageFull = errors.New("the page is full")

func (f *Filter) check() error {
	switch {
	case f.Class != "" && !slices.Contains(Classes, f.Class):
		return protocol.Refuse(protocol.Malformed, "class must be one of %s, not %.40q", strings.Join(Classes, ", "), f.Class)
	case f.Action != "" && !slices.Contains(Actions, f.Action):
		return protocol.Refuse(protocol.Malformed, "action must be one of %s, not %.40q", strings.Join(Actions, ", "), f.Action)
	case f.Limit > store.MaxPage:
		return protocol.Refuse(protocol.Malformed, "limit can be at most %d; use offset for the next page", store.MaxPage)
	}
	return nil
}

func (f *Filter) picks(found *Finding, words search.Query) bool {
	is := func(wanted, text string) bool { return wanted == "" || search.Fold(wanted) == search.Fold(text) }
	return is(f.Action, found.Action) && is(f.Owner, found.Owner) && is(f.Team, found.Team) && is(f.App, found.App) &&
		(is(f.Device, found.Device) || is(f.Device, found.DeviceName)) && (f.Until.IsZero() || found.FirstSeen.Before(f.Until)) &&
		words.Matches(found.Summary, found.Kind, found.Action, found.Fingerprint, found.Place, found.Owner, found.Team, found.Key, found.Device, found.DeviceName)
}
