package rollup

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/usage"
)

// Query asks for a report.
type Query struct {
	// By is one or more of the Dimensions, usage.ByDay and usage.ByMonth, joined by commas.
	By string
	// Since is moved back and Until forward to a whole hour, or more than 35 days ago to midnight UTC. Zero is no bound.
	Since, Until time.Time
	// Only gives the one name to count for some of the Dimensions. Letter case matters only in a credential.
	Only map[string]string
	// Among, unless nil, gives the only names to count for the first of By, which must be one of the Dimensions.
	Among []string
}

// Report adds up the fewest cells that cover the period. It names the period that it did cover, which with no Until
// ends with the current hour.
func Report(q store.Querier, query Query, now time.Time) (usage.Report, error) {
	report, _, err := FirstRows(q, query, now, maxRows)
	return report, err
}

// FirstRows is Report with at most that many rows, and the total of all. It also says how many there are.
func FirstRows(q store.Querier, query Query, now time.Time, most int) (_ usage.Report, groups int, _ error) {
	t := &tally{by: strings.Split(query.By, ",")}
	t.from, t.to = query.hours(now)
	for dimension, name := range query.Only {
		t.filters = append(t.filters, filter{slices.Index(Dimensions, dimension), []string{name}})
	}
	if query.Among != nil {
		t.filters = append(t.filters, filter{slices.Index(Dimensions, t.by[0]), query.Among})
	}
	if err := t.read(q); err != nil {
		return usage.Report{}, 0, err
	}
	if !query.Since.IsZero() {
		query.Since = startOf(t.from)
	}
	rows, rest := t.rows(t.leastCostOfFirst(most))
	report := usage.NewReport(query.By, query.Since, rows)
	report.Rows = report.Rows[:min(len(rows), most)]
	report.Total.Merge(rest)
	if report.Until = startOf(t.to); query.Until.IsZero() {
		report.Until = startOf(max(hourOf(now), t.from) + 1)
	}
	if len(query.Only) > 0 {
		report.Filters = query.Only
	}
	return report, t.count, nil
}

// endOfTime is the start of December 9999, so that JSON can write it and every span ends at it.
const endOfTime = 2932866 * hoursInDay

func (q Query) hours(now time.Time) (from, to int64) {
	round := func(t time.Time, hour int64, way func(span, int64) int64) int64 {
		hour = min(max(hour, 0), endOfTime)
		if now.Sub(t) > keepHourly {
			return way(daily, hour)
		}
		return hour
	}
	from, to = round(q.Since, hourOf(q.Since), span.roundDown), endOfTime
	if !q.Until.IsZero() {
		to = round(q.Until, hourOf(q.Until.Add(time.Hour-1)), span.roundUp)
	}
	return from, to
}

// read adds up the blocks that may hold the tally's cells.
func (t *tally) read(q store.Querier) error {
	t.start()
	cube := t.cube()
	shards, err := t.shards(q, cube)
	if err != nil {
		return err
	}
	longest := monthly
	if slices.Contains(t.by, usage.ByDay) {
		longest = daily
	}
	// One statement reads the queue and the roll-ups, so that a fold beside it changes nothing.
	parts := []string{"SELECT CAST(0 AS BIGINT), block FROM usage_queue"}
	for _, p := range cover(t.from, t.to, longest) {
		parts = append(parts, fmt.Sprintf("SELECT start, block FROM usage_sums WHERE cube_id = %d AND span = %d AND start >= %d AND start < %d%s",
			cube, p.span, p.from, p.to, shards))
	}
	type stored struct {
		start int64
		block []byte
	}
	return store.Ahead(q, func(row store.Scanner) (s stored, err error) {
		err = row.Scan(&s.start, &s.block)
		return s, err
	}, func(s stored) error { return t.add(s.start, s.block) }, strings.Join(parts, " UNION ALL "))
}

// cube picks the smallest that has every dimension needed.
func (t *tally) cube() int {
	return slices.IndexFunc(cubes[:], func(c cube) bool {
		return !slices.ContainsFunc(t.dimensions, func(dimension int) bool { return dimension >= 0 && !slices.Contains(c.has, dimension) }) &&
			!slices.ContainsFunc(t.filters, func(f filter) bool { return !slices.Contains(c.has, f.dimension) })
	})
}

// shards gives a condition that leaves out blocks in which the filters can match nothing.
func (t *tally) shards(q store.Querier, place int) (string, error) {
	cube := cubes[place]
	var names []string
	whose := slices.DeleteFunc(slices.Clone(t.filters), func(f filter) bool { return !slices.Contains(cubes[people].has, f.dimension) })
	if at := slices.IndexFunc(t.filters, func(f filter) bool { return f.dimension == cube.shardBy }); at >= 0 {
		names = t.filters[at].names
	} else if len(whose) > 0 && (place > people || place == people && slices.Contains(t.by, usage.ByDay)) {
		// A few months of a smaller cube say whose the team, key or device was.
		users := &tally{by: []string{Dimensions[user]}, filters: whose, from: monthly.roundDown(t.from), to: monthly.roundUp(t.to)}
		if err := users.read(q); err != nil {
			return "", err
		}
		names = users.names[1:]
	} else {
		return "", nil
	}
	shards := []string{"-1"} // SQL has no empty list
	for _, name := range names {
		shards = append(shards, strconv.FormatInt(cube.shardOf(name), 10))
	}
	slices.Sort(shards)
	return " AND shard IN (" + strings.Join(slices.Compact(shards), ", ") + ")", nil
}
