package guard

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/edge-governance/edge/internal/usage"
)

// Scanner applies one policy's rules. It is safe for concurrent use.
type Scanner struct {
	rules   Rules
	allowed map[string]bool
	customs []custom
	probes  []probe // by index in the sieve
	sieve   *sieve
	memory  *memory // nil has every piece searched
	// examineAll is set when some pattern cannot be ruled out by a sieve.
	examineAll bool
}

// probe is what a sieve looks for: a kind, the fixed text of a custom pattern, or a disguise.
type probe struct {
	kind
	offset   int // of the anchor from the kind's start
	custom   int // an index in customs, where read and disguise are nil
	disguise func(body []byte, at int) bool
	isColour bool
}

// each calls found for each probe that starts in a part of text, until it returns false.
// It may leave out colours before *mutedUntil, an offset in the part.
func (s *Scanner) each(text []byte, part extent, mutedUntil *int, found func(probe *probe, start, end int) bool) {
	s.sieve.search(text[part.start:part.end], mutedUntil, func(index, offset int) bool {
		probe := &s.probes[index]
		start := part.start + offset - probe.offset
		return !probe.startsAt(text, start) || found(probe, start, start+len(probe.prefix))
	})
}

// New prepares a scanner. It fails only on rules that policy validation refuses.
func New(rules Rules) (*Scanner, error) {
	s := &Scanner{rules: rules, allowed: map[string]bool{}, memory: newMemory()}
	for _, fingerprint := range rules.Allow {
		s.allowed[fingerprint] = true
	}
	mutable := len(colours())
	for i, disguise := range slices.Concat(colours(), disguises()) {
		s.probes = append(s.probes, probe{kind: kind{shape: disguise.shape}, disguise: disguise.holds, isColour: i < mutable})
	}
	if rules.ModeFor(usage.Secret) != Off {
		for _, kind := range builtIn() {
			s.probes = append(s.probes, probe{kind: kind})
		}
		for index, pattern := range rules.Patterns {
			compiled, err := compileCustom(pattern)
			if err != nil {
				return nil, fmt.Errorf("guard pattern %q: %w", pattern.Name, err)
			}
			if s.customs = append(s.customs, compiled); compiled.fixed == "" {
				s.examineAll = true
			} else {
				s.probes = append(s.probes, probe{kind: kind{prefix: compiled.fixed, anyCase: true}, custom: index})
			}
		}
	}
	if rules.ModeFor(usage.Personal) != Off {
		for _, kind := range personalKinds(rules.PersonalKinds) {
			s.probes = append(s.probes, probe{kind: kind})
		}
	}
	anchors := make([]anchor, len(s.probes))
	for i := range s.probes {
		anchors[i], s.probes[i].offset = s.probes[i].anchor()
	}
	s.sieve = newSieve(anchors, mutable)
	return s, nil
}

// Call is what the guard is told of a request.
type Call struct {
	// Body is JSON, or else is read as plain text. It is not changed.
	Body []byte
	// Upload is nil unless the body is one.
	Upload *Upload
	// Signed, unless nil, reports whether the body must arrive as it is.
	Signed func() bool
	// UserAllows may be nil. It is asked only where users may allow findings.
	UserAllows func(class usage.FindingClass, fingerprint string) bool
}

// Scan applies the rules to a call. One with nothing in it is neither copied nor parsed.
func (s *Scanner) Scan(call Call) Result {
	if !s.rules.On() {
		return Result{}
	}
	search := s.newSearch(call.Body)
	defer search.release()
	if call.Upload != nil {
		search.searchUpload(call.Upload.ContentType)
	} else {
		search.run()
	}
	if len(search.finds) == 0 {
		return Result{}
	}
	if search.shrink() > worthCollecting {
		runtime.GC()
	}
	return s.decide(call, search)
}
