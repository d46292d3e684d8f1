package guard

import "strings"

// gate spares the decoding around a common prefix. It is given raw JSON, so it may say no only on the word of characters
// next to the prefix that are the same in every reading.
type gate func(raw []byte, start, end int) bool

// sureAt gives such a character and its width, or else zero. It is asked only at the start of one.
func sureAt(raw []byte, at int) (b byte, width int) {
	switch b, next := byteAt(raw, at), byteAt(raw, at+1); {
	case b == '\\' && (next == 'n' || next == '"'):
		return shortEscapes[next], 2
	case at < len(raw) && fromTools.opens[b] == 0:
		return b, 1
	}
	return 0, 0
}

// skipAny passes a short run of the bytes.
func skipAny(raw []byte, at int, members string) int {
	for limit := min(at+longRun, len(raw)); at < limit && strings.IndexByte(members, raw[at]) >= 0; {
		at++
	}
	return at
}

// isOutsideData is the gate of kinds that start a word.
func isOutsideData(raw []byte, start, _ int) bool {
	return spanBack(raw[:start], base64, 2*longRun) < 2*longRun || !isEncoded(raw[start-longRun:start])
}

// mayHoldLogin rules out a URL in which only a host and a port come before the path or the end.
func mayHoldLogin(raw []byte, _, at int) bool {
	if at += span(head(raw[at:], longRun), urlSafe|dot); byteAt(raw, at) == ':' {
		at += 1 + span(head(raw[at+1:], longRun), digit)
	}
	next, _ := sureAt(raw, at)
	return next != '/' && next != ' ' && next != '\n' && next != '"'
}

// mayBeMember rules out a word that no quote and colon follow.
func mayBeMember(raw []byte, _, at int) bool {
	next, width := sureAt(raw, at)
	if next != '"' {
		return next == 0
	}
	next, _ = sureAt(raw, at+width)
	return next == 0 || next == ':'
}

// mayBeGiven rules out a name to which setting.read would give nothing, or only a shorter word.
func mayBeGiven(shortest int) gate {
	return func(raw []byte, _, end int) bool {
		if next, _ := sureAt(raw, skipAny(raw, end, " ,+-"+digits)); next <= ' ' || strings.IndexByte(quotes+"]>v,+-"+digits, next) >= 0 {
			return true // a quote, a tag, or a value: member
		}
		separator := skipAny(raw, end, " ")
		given := min(skipAny(raw, separator, "=:"), separator+2)
		start := skipAny(raw, given, " ")
		if start == end {
			return false
		}
		at := skipAny(raw, start+span(head(raw[start:], shortest), urlSafe|dot), "(),;")
		next, _ := sureAt(raw, at)
		return at == start || at+1-start >= shortest || next != ' ' && next != '\n' || given > separator && hasPrefix(raw[start:], "str")
	}
}
