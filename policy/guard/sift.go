package guard

import "bytes"

const (
	// worthTwoCores is the size of body at which sifting takes several times as long as waking a thread does.
	worthTwoCores = 1 << 20

	// These are how far from its prefix a reader may look, in bytes of decoded text.
	reachBehind = 300
	reachAhead  = 720
	numberReach = 104 // either way

	// longestShape is more than any kind's prefix and shape take.
	longestShape = 32
	// overlap has room for a member's name and what leads from it to its value.
	overlap = 2 * longestName

	// Where signs come thick, each stretch is longer than the last, so that less is decoded twice.
	longestStretch = 8 << 10
	// longestColoured is less, since one candidate has all of its stretch decoded.
	longestColoured = 1 << 10
)

// sift is all that most calls get. It notes in which strings of a JSON body there may be a value.
// The raw text only shows where to look: what stands there is judged decoded, as examine would read it.
func (x *search) sift(part extent) {
	var looked, coloured stretch
	for from := part.start; from < part.end; {
		start, mutedUntil := from, coloured.end-from
		from = part.end
		x.each(x.body, extent{start, part.end}, &mutedUntil, func(probe *probe, at, end int) bool {
			if at < looked.end || probe.isColour && at < coloured.end || !probe.isSign(x.body, at, end) {
				return true
			}
			if probe.isColour && isAtEscape(x.body, at) {
				coloured.moveTo(x.body, at, longestColoured)
				if mutedUntil = coloured.end - start; x.isOnlyColoured(coloured.extent) {
					return true
				}
				looked = coloured
			} else {
				looked.moveTo(x.body, at, longestStretch)
			}
			looked.end = x.look(looked.extent, (probe.disguise != nil || probe.isNumber()) && looked.length == longestShape)
			from = max(looked.end-longestShape, start+1)
			return false
		})
	}
}

// isSign reports whether a hit in raw text is worth decoding.
func (p *probe) isSign(raw []byte, start, end int) bool {
	if p.disguise != nil {
		return p.disguise(raw, start)
	}
	return p.mayHold == nil || p.mayHold(raw, start, end)
}

// stretch is the part of a body from just before a sign to some way after it.
type stretch struct {
	extent
	length int
}

// moveTo ends the stretch at a space if it can, since that is in no colour code.
func (s *stretch) moveTo(body []byte, at, longest int) {
	if s.length = min(4*s.length, longest); s.length == 0 || at > s.end+reachAhead {
		s.length = longestShape
	}
	s.start, s.end = min(max(at-longestShape, s.end), at), min(at+s.length, len(body))
	s.end += max(bytes.IndexByte(head(body[s.end:], overlap), ' '), 0)
}

// look adds a doubt for each string in a part that has a suspect there. It gives the offset up to which all is dealt with.
// A lone disguise or number seldom comes to anything, so it is first decoded with little around it.
func (x *search) look(part extent, isLone bool) (done int) {
	done = part.end
	for at, to := part.start, min(part.end+overlap, len(x.body)); at < to; {
		inString := extent{at, x.stringEnd(at, to)}
		if inString.end > at && (!isLone || x.anyDecoded(inString, numberReach, numberReach, (*probe).needsFullReach)) &&
			x.anyDecoded(inString, reachBehind, reachAhead, (*probe).suspects) {
			x.doubts = append(x.doubts, inString)
			done = max(done, x.stringEnd(inString.end, len(x.body))-overlap)
		}
		at = inString.end + 1
	}
	return done
}

// anyDecoded tests the candidates in both readings of a part of one string. Around the part, the test is given that many
// decoded bytes, or else all that examine would have.
func (x *search) anyDecoded(raw extent, behind, ahead int, test func(p *probe, text []byte, start, end int) bool) (holds bool) {
	search := func(text []byte, part extent) bool {
		part = extent{max(part.start-longestShape, 0), min(part.end+longestShape, len(text))}
		x.each(text, part, new(len(text)), func(probe *probe, start, end int) bool {
			holds = probe.disguise == nil && test(probe, text, start, end)
			return !holds
		})
		return holds
	}
	behind, ahead = behind+longestShape, ahead+longestShape
	// The raw margins are counted in halves of those. Most text loses less than a third by decoding, and coloured text half.
	halves := 3
	if bytes.Contains(head(x.body[raw.start:raw.end], overlap), []byte(jsonEscape[len(`\u`):])) {
		halves = 4
	}
	for ; halves <= 32; halves *= 2 {
		from, to := max(raw.start-behind*halves/2, 0), min(raw.end+ahead*halves/2, len(x.body))
		from = len(bytes.TrimRight(x.body[:from], `\`))
		start, end := x.stringStart(from, raw.start), x.stringEnd(raw.end, to)
		hasStart, hasEnd := start > from || from == 0, end < to || to == len(x.body)
		lead := start
		if hasStart {
			lead = x.nameBefore(start)
		}
		part := extent{raw.start - lead, raw.end - lead}
		if raw.start == start {
			part.start = 0
		}
		decoded, _ := fromJSON.decode(x.body[lead:end], &x.decoded, &part)
		shownPart := part
		shown, changed := fromTools.decode(decoded, &x.shown, &shownPart)
		if (hasStart || shownPart.start >= behind+cutLength(decoded)) && (hasEnd || len(shown)-shownPart.end >= ahead) {
			return search(decoded, part) || changed && search(shown, shownPart)
		}
	}
	return true // so little shows that the whole string is quicker to read
}

func (p *probe) needsFullReach(text []byte, start, end int) bool {
	return p.isSign(text, start, end) && (!p.isNumber() || p.read(text, start, end).found())
}

// suspects leaves to examine what takes more than the text within reach: a pattern, a private key, whether a key is
// public, and a long word. An attachment is known by its first bytes.
func (p *probe) suspects(text []byte, start, end int) bool {
	if p.read == nil || p.prefix == privateKeyLabel || p.prefix == formKeyLabel {
		return true
	}
	if !p.personal && !p.isSign(text, start, end) {
		return false
	}
	m, word := p.read(text, start, end), head(text[end:], reachAhead-longestShape)
	if m.found() && (!m.public || !p.guessable) {
		return true
	}
	return !p.personal && p.wrapping != attachment && end+len(word) < len(text) && !bytes.ContainsAny(word, " \n\"")
}

// siftHalves uses two cores, since the call waits for the result. A panic in either half is the caller's.
func (x *search) siftHalves() {
	middle := len(x.body) / 2
	other, ended := x.newSearch(x.body), make(chan any)
	go func() {
		defer func() { ended <- recover() }()
		other.sift(extent{middle, len(other.body)})
	}()
	defer func() {
		if cause := <-ended; cause != nil {
			panic(cause)
		}
		x.doubts = append(x.doubts, other.doubts...)
		other.release()
	}()
	x.sift(extent{0, middle + anchorLength})
}
