package rollup

import (
	"math"
	"slices"
	"strings"

	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/sync/protocol"
)

// maxRows bounds a report's memory. 300 people with six models each, by day, fill it in 277 days.
const maxRows = 500_000

// filter passes the cells that have one of its names.
type filter struct {
	dimension int
	names     []string
}

func (f filter) matches(name []byte) bool {
	for _, wanted := range f.names {
		if wanted == string(name) || f.dimension != credential && len(wanted) == len(name) && strings.EqualFold(wanted, string(name)) {
			return true
		}
	}
	return false
}

// group has the ID of a name for each of a report's groupings.
type group [dimensionCount + 2]uint32

type summed struct {
	group
	usage.Totals
}

const pageSize = 1024

// tally adds up the cells in [from, to) that pass its filters.
type tally struct {
	by       []string
	filters  []filter
	from, to int64

	dimensions  []int // of each of by; negative for a day or a month
	ids         map[string]uint32
	names       []string // by ID; none has the ID zero
	places      map[group]int32
	shortPlaces map[uint64]int32
	// pages hold the groups by place. One slice would be copied each time that it grew.
	pages [][]summed
	count int

	// These are for the block being read, by the place of a name in it.
	block    blockReader
	localIDs []uint32
	passes   []uint16 // a bit for each filter
}

func (t *tally) start() {
	for _, name := range t.by {
		t.dimensions = append(t.dimensions, slices.Index(Dimensions, name))
	}
	t.ids, t.names = map[string]uint32{}, []string{""}
	t.places, t.shortPlaces = map[group]int32{}, map[uint64]int32{}
}

func (t *tally) idOf(name []byte) uint32 {
	id := t.ids[string(name)]
	if id == 0 {
		id, t.names = uint32(len(t.names)), append(t.names, string(name))
		t.ids[t.names[id]] = id
	}
	return id
}

// openBlock reports whether any cell of the block may pass the filters.
func (t *tally) openBlock(block []byte) bool {
	t.block.open(block)
	count := len(t.block.names)
	t.localIDs, t.passes = append(t.localIDs[:0], make([]uint32, count)...), append(t.passes[:0], make([]uint16, count)...)
	for i, f := range t.filters {
		found := false
		for place, name := range t.block.names {
			if f.matches(name) {
				t.passes[place] |= 1 << i
				found = true
			}
		}
		if !found {
			return false
		}
	}
	return true
}

func (t *tally) wanted(c *packedCell) bool {
	for i := range t.filters {
		if t.passes[c.names[t.filters[i].dimension]]&(1<<i) == 0 {
			return false
		}
	}
	return true
}

func (t *tally) add(start int64, block []byte) error {
	r := &t.block
	if !t.openBlock(block) {
		return r.err
	}
	var g group
	for named := int64(-1); r.next(); {
		hour := start + int64(r.cell.hours)
		if hour < t.from || hour >= t.to || !t.wanted(&r.cell) {
			continue
		}
		for i, dimension := range t.dimensions {
			if dimension >= 0 {
				g[i] = t.localID(r.cell.names[dimension])
			} else if hour != named {
				g[i] = t.idOf([]byte(usage.PeriodName(t.by[i], startOf(hour))))
			}
		}
		named = hour
		place := t.placeOf(&g)
		if int(place) == t.count {
			if place == maxRows {
				return protocol.Refuse(protocol.Malformed, "the report would have over %d rows: shorten the period, add a filter, or group by less", maxRows)
			}
			if place%pageSize == 0 {
				t.pages = append(t.pages, make([]summed, pageSize))
			}
			t.at(t.count).group = g
			t.count++
		}
		r.addTo(&t.at(int(place)).Totals)
	}
	return r.err
}

func (t *tally) at(place int) *summed { return &t.pages[place/pageSize][place%pageSize] }

// placeOf gives a group's place among the totals, which for a new group is the next.
func (t *tally) placeOf(g *group) int32 {
	// Three IDs fit one number, which is found faster. There are at most three names for each of maxRows.
	const idBits = 21
	if len(t.by) <= 3 {
		return placeIn(t.shortPlaces, uint64(g[0])<<(2*idBits)|uint64(g[1])<<idBits|uint64(g[2]))
	}
	return placeIn(t.places, *g)
}

func placeIn[K comparable](places map[K]int32, key K) int32 {
	place, known := places[key]
	if !known {
		place = int32(len(places))
		places[key] = place
	}
	return place
}

func (t *tally) localID(place uint32) uint32 {
	if t.localIDs[place] == 0 {
		t.localIDs[place] = t.idOf(t.block.names[place])
	}
	return t.localIDs[place]
}

// anyCost is below every group's.
const anyCost = math.MinInt64

// leastCostOfFirst is a cost below which no group is among a report's first rows.
func (t *tally) leastCostOfFirst(count int) usage.USD {
	if t.count <= count || slices.ContainsFunc(t.by, usage.IsPeriod) {
		return anyCost
	}
	costs := make([]usage.USD, t.count)
	for i := range costs {
		costs[i] = t.at(i).Cost
	}
	slices.Sort(costs)
	return costs[len(costs)-count]
}

// rows gives the groups that cost at least so much, in no order, and the sum of the others.
func (t *tally) rows(least usage.USD) (rows []usage.Row, rest usage.Totals) {
	if least == anyCost {
		rows = make([]usage.Row, 0, t.count)
	}
	names := make([]string, 0, cap(rows)*len(t.by))
	for place := range t.count {
		sum := t.at(place)
		if sum.Cost < least {
			rest.Merge(sum.Totals)
			continue
		}
		for _, id := range sum.group[:len(t.by)] {
			names = append(names, t.names[id])
		}
		rows = append(rows, usage.NewRow(slices.Clip(names[len(names)-len(t.by):]), sum.Totals))
	}
	return rows, rest
}
