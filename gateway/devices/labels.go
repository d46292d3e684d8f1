package devices

import (
	"cmp"
	"strings"

	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/search"
)

// shortID is how much of an ID a label shows. Registry.Find takes that much for the whole.
const shortID = 6

// Labels gives the name to show for each device, by ID. Devices that would look alike get the start of their IDs:
// "MacBook-Pro (3fa9c2)". So do replaced ones, which leaves the plain name to the device that is in use.
func Labels(q store.Querier) (map[string]string, error) {
	_, labels, err := NamesAndLabels(q)
	return labels, err
}

// NamesAndLabels is Labels with the names that they are made from.
func NamesAndLabels(q store.Querier) (names, labels map[string]string, _ error) {
	type entry struct {
		id, name string
		replaced bool
	}
	entries, err := store.All(q, func(row store.Scanner) (e entry, err error) {
		err = row.Scan(&e.id, &e.name, &e.replaced)
		return e, err
	}, "SELECT id, name, replaced_by <> '' FROM devices")
	bearers := make(map[string]int, len(entries))
	names, labels = make(map[string]string, len(entries)), make(map[string]string, len(entries))
	for _, e := range entries {
		if !e.replaced {
			bearers[search.Fold(e.name)]++
		}
	}
	for _, e := range entries {
		names[e.id], labels[e.id] = e.name, cmp.Or(e.name, e.id)
		if e.name != "" && (e.replaced || bearers[search.Fold(e.name)] > 1) {
			labels[e.id] += tag(e.id)
		}
	}
	return names, labels, err
}

// IsCalled reports whether what an admin typed is a device's name, its ID, or the part of that which a label shows.
func IsCalled(id, name, typed string) bool {
	return strings.EqualFold(typed, id) || strings.EqualFold(typed, name) || strings.EqualFold(tag(id), " ("+typed+")")
}

func tag(id string) string { return " (" + id[:min(shortID, len(id))] + ")" }

// WithWholeID ends a device's label with all of its ID, for a file that outlives the fleet as it is today.
func WithWholeID(label, id string) string {
	return strings.TrimSuffix(label, tag(id)) + " (" + id + ")"
}
