package guard

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/edge-governance/edge/internal/usage"
)

const (
	largestSpare = 1 << 20
	// worthCollecting is room whose place a redacted copy must take, for a process to stay within its bound.
	worthCollecting = 64 << 20

	byteOrderMark = "\xef\xbb\xbf"
)

// find is one place in a body that holds a value.
type find struct {
	usage.Finding
	kind       *kind
	start, end int
	public     bool
	shown      bool // it was found after fromTools
	// unmarked, unless empty, is a value that would not be known if it stood elsewhere.
	unmarked  string
	standing  standing
	vagueness vagueness
	within    *enclosed // nil unless body[start:end] is an attachment
}

// extent is a span of the body.
type extent struct{ start, end int }

func whole(text []byte) extent { return extent{0, len(text)} }

// search is the state of one Scan.
type search struct {
	*Scanner
	body   []byte
	isJSON bool
	depth  int // how many times the body has been decoded from base 64

	doubts []extent
	finds  []find
	tally  *tally // its own, or that of the search that it is inside
	own    tally

	decoded, shown []byte // room for the two decodings
	mentioned      []bool // by custom pattern
}

var searches = sync.Pool{New: func() any { return new(search) }}

func (s *Scanner) newSearch(body []byte) *search {
	x := searches.Get().(*search)
	first := byteAt(bytes.TrimLeft(bytes.TrimPrefix(body, []byte(byteOrderMark)), " \t\r\n"), 0)
	x.Scanner, x.body, x.isJSON = s, body, strings.IndexByte(`{["`, first) >= 0
	x.tally = &x.own
	x.mentioned = slices.Grow(x.mentioned[:0], len(s.customs))[:len(s.customs)]
	return x
}

// outer is the body's own spelling of text.
func (x *search) outer() *decoding {
	if x.isJSON {
		return fromJSON
	}
	return asItIs
}

// release returns the search to the pool, without the body.
func (x *search) release() {
	x.Scanner, x.body, x.finds, x.doubts, x.depth = nil, nil, nil, x.doubts[:0], 0
	x.own.end()
	x.shrink()
	searches.Put(x)
}

// shrink lets go of room that a long string needed, and says how much.
func (x *search) shrink() (freed int) {
	if room := cap(x.decoded) + cap(x.shown) + cap(x.doubts); room > largestSpare {
		x.decoded, x.shown, x.doubts, freed = nil, nil, nil, room
	}
	return freed
}

func (x *search) searchBody() {
	if !x.isJSON {
		x.examine(0, 0, len(x.body))
		return
	}
	x.doubts = x.doubts[:0]
	switch {
	case x.examineAll:
		x.doubts = append(x.doubts, whole(x.body))
	case len(x.body) >= worthTwoCores:
		x.siftHalves()
	default:
		x.sift(whole(x.body))
	}
	slices.SortFunc(x.doubts, func(a, b extent) int { return a.start - b.start })
	done := 0
	for _, doubt := range x.doubts {
		if doubt.start > done {
			done = x.stringStart(done, doubt.start)
		}
		for done < doubt.end && !x.tally.hopeless {
			end := x.stringEnd(done, len(x.body))
			x.examine(x.nameBefore(done), done, end)
			done = end + 1
		}
	}
}

func isEscaped(body []byte, at int) bool { return (at-len(bytes.TrimRight(body[:at], `\`)))%2 == 1 }

// stringStart gives the offset after the last quote in body[from:at] that opens or closes a JSON string, or else from.
func (x *search) stringStart(from, at int) int {
	for {
		last := bytes.LastIndexByte(x.body[from:at], '"')
		if at = from + last; last < 0 || !isEscaped(x.body, at) {
			return at + 1
		}
	}
}

// stringEnd finds the first such quote in body[at:to], or gives to.
func (x *search) stringEnd(at, to int) int {
	for ; ; at++ {
		next := bytes.IndexByte(x.body[at:to], '"')
		if next < 0 {
			return to
		}
		if at += next; !isEscaped(x.body, at) {
			return at
		}
	}
}

const longestName = 48

// nameBefore gives the start of the member's name that leads to the text at start, or else start. A name such as
// SecretAccessKey or ssn says what its value is.
func (x *search) nameBefore(start int) int {
	lead := tail(x.body[:start], longestName)
	if isNumber := byteAt(x.body, start) == ':'; !isNumber && !hasSuffix(lead, `":"`) && !hasSuffix(lead, `": "`) {
		return start
	}
	name := bytes.TrimRight(lead, `": `)
	return start - (len(lead) - len(name)) - spanBack(name, urlSafe, longestName)
}

// examine adds the finds in body[start:end]. What stands between lead and start needs no decoding, and is only context.
func (x *search) examine(lead, start, end int) {
	source, first := x.body[lead:end], len(x.finds)
	decoded, _ := x.outer().decode(source, &x.decoded, new(extent))
	if shown, changed := fromTools.decode(decoded, &x.shown, new(extent)); changed {
		x.collect(shown, start-lead, true)
		locate(x.finds[first:], fromTools, decoded, 0)
		for i := range x.finds[first:] {
			x.finds[first+i].shown = true
		}
	}
	x.collect(decoded, start-lead, false)
	x.finds = x.finds[:first+len(distinct(x.finds[first:]))]
	locate(x.finds[first:], x.outer(), source, lead)
}

// collect adds the finds in text that start at from or later. An attachment is opened in one reading only.
func (x *search) collect(text []byte, from int, isShown bool) {
	clear(x.mentioned)
	unwrapped, manifestEnd := 0, 0
	x.each(text, whole(text), new(len(text)), func(probe *probe, start, end int) bool {
		if probe.read == nil {
			if probe.disguise == nil {
				x.mentioned[probe.custom] = true
			}
			return true
		}
		if probe.wrapping != 0 && start < unwrapped {
			return true
		}
		switch m := probe.read(text, start, end); {
		case !m.found() || m.start < from:
		case probe.wrapping == 0:
			x.add(&probe.kind, text, m)
		case probe.wrapping != manifest:
			if unwrapped = m.end; !isShown || probe.wrapping == blob {
				x.addWrapped(&probe.kind, text, m)
			}
		case start >= manifestEnd:
			manifestEnd = x.addManifest(&probe.kind, text, manifestEnd, start)
		}
		return !x.tally.hopeless
	})
	x.collectCustom(text, from)
}

func (x *search) collectCustom(text []byte, from int) {
	for index := range x.customs {
		pattern := &x.customs[index]
		if pattern.fixed != "" && !x.mentioned[index] {
			continue
		}
		for _, at := range pattern.expression.FindAllIndex(text[from:], maxFinds+1) {
			if at[1] > at[0] {
				x.add(&pattern.kind, text, match{start: from + at[0], end: from + at[1]})
			}
		}
	}
}

func (x *search) add(kind *kind, text []byte, m match) {
	f := find{kind: kind, start: m.start, end: m.end, public: m.public, vagueness: kind.vagueness}
	d := *cmp.Or(m.detail, &detail{})
	f.Class, f.Kind, f.Place = usage.Secret, cmp.Or(d.name, kind.name), wholeBody
	if kind.personal {
		f.Class = usage.Personal
	}
	if !x.count(f.Class) {
		return
	}
	if d.value == nil {
		d.value = text[m.start:m.end]
	}
	f.Fingerprint = kind.fingerprint(f.Kind, d.value)
	if kind.unmarked {
		f.unmarked = string(text[m.start:m.end])
	}
	x.finds = append(x.finds, f)
}

// outranks picks between two readings of the same text. That part of a value is public says nothing of the rest.
func (f *find) outranks(other *find) bool {
	if f.public != other.public && f.end != other.end {
		return f.end > other.end
	}
	return f.shown && !other.shown
}

func byPosition(a, b find) int { return cmp.Or(a.start-b.start, b.end-a.end) }

// locate moves finds from decoded text to its source, which stands at offset.
func locate(finds []find, d *decoding, source []byte, offset int) {
	slices.SortStableFunc(finds, byPosition)
	c := cursor{decoding: d, source: source}
	for i := range finds {
		start, end := c.locate(finds[i].start, finds[i].end)
		finds[i].start, finds[i].end = offset+start, offset+end
	}
}

// distinct makes one of the finds of a kind that overlap, under the fingerprint of the text as it shows on a screen.
// It then drops those that are public, or that give way to another.
func distinct(finds []find) []find {
	slices.SortStableFunc(finds, func(a, b find) int { return cmp.Or(strings.Compare(a.Kind, b.Kind), byPosition(a, b)) })
	merged := finds[:0]
	for _, f := range finds {
		last := len(merged) - 1
		if last < 0 || merged[last].Kind != f.Kind || merged[last].end <= f.start || f.within != nil || merged[last].within != nil {
			merged = append(merged, f)
			continue
		}
		start, end := merged[last].start, max(merged[last].end, f.end)
		if f.outranks(&merged[last]) {
			merged[last] = f
		}
		merged[last].start, merged[last].end = start, end
	}
	slices.SortStableFunc(merged, func(a, b find) int { return cmp.Or(byPosition(a, b), int(a.vagueness-b.vagueness)) })
	kept, covered, named := merged[:0], 0, 0
	for i, f := range merged {
		if f.Kind == namedSecret && i+1 < len(merged) && merged[i+1].start == f.start && merged[i+1].vagueness < byName {
			continue // a key of a known form, and a path or a full stop
		}
		// What is known only by its name or place may be let through, so no value of a known form gives way to it.
		isNamed := f.vagueness == byName || f.vagueness == byPlace
		if !f.public && (f.vagueness == 0 || f.end > covered && (!isNamed || f.end > named)) {
			kept = append(kept, f)
		}
		if isNamed {
			named = max(named, f.end)
		} else {
			covered = max(covered, f.end)
		}
	}
	return kept
}
