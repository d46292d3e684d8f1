package guard

import "strings"

// gate spares the decoding around a common prefix. It is given text that may not be decoded, so it may rule out a value
// only by characters next to the prefix that are the same in every reading.
type gate func(raw []byte, start, end int) bool

// sureAt gives such a character and its width, or else zero. It is asked only at the start of one.
func sureAt(raw []byte, at int) (b byte, width int) {
	run := backslashes(raw[min(at, len(raw)):])
	switch b, next := byteAt(raw, at), byteAt(raw, at+max(run, 1)); {
	case at >= len(raw):
	case run > 0 && next == '"', (run == 1 || run == 2) && (next == 'n' || next == 't'):
		return shortEscapes[next], run + 1
	case fromTools.opens[b] == 0, b == '&' && (next == '&' || next == ' '):
		return b, 1
	}
	return 0, 0
}

// skipSure passes a short run of the characters. It gives the next one, or zero if that is unsure or the run goes on.
func skipSure(raw []byte, at int, characters string) (end int, next byte) {
	for end = at; end < at+longRun; {
		b, width := sureAt(raw, end)
		if strings.IndexByte(characters, b) < 0 {
			return end, b
		}
		end += width
	}
	return end, 0
}

// isOutsideData is the gate of kinds that start a word.
func isOutsideData(raw []byte, start, _ int) bool {
	return spanBack(raw[:start], base64, 2*longRun) < 2*longRun || !isEncoded(raw[start-longRun:start])
}

// isOutsideWord rules out the end of a name such as clientSecret. No escape ends in more letters than \uABCD does.
func isOutsideWord(raw []byte, start, _ int) bool {
	return spanBack(raw[:start], letter, len(`\uABCD`)) < len(`\uABCD`)
}

// mayHoldLogin rules out a URL in which only a host and a port come before the path or the end.
func mayHoldLogin(raw []byte, _, at int) bool {
	if at += span(head(raw[at:], longRun), urlSafe|dot); byteAt(raw, at) == ':' {
		at += 1 + span(head(raw[at+1:], longRun), digit)
	}
	next, _ := sureAt(raw, at)
	return next != '/' && next != ' ' && next != '"'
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
		if _, next := skipSure(raw, end, blanks+"\n,+-"+digits); strings.IndexByte("\x00\r]v"+quotes, next) >= 0 {
			return true // the name may be in quotes, or have a value: under it
		}
		separator, _ := skipSure(raw, end, blanks)
		given, _ := skipSure(raw, separator, "=:>")
		at, first := skipSure(raw, given, blanks)
		if at == end {
			return false
		}
		if given > separator+2 || strings.IndexByte("\x00{|>s", first) >= 0 && (given > separator || first == 0) {
			return true // an object, a block or the type str may lead to the value
		}
		for range shortest - 1 { // a separator may be part of the word
			b, width := sureAt(raw, at)
			if at += width; b <= ' ' || strings.IndexByte(quotes, b) >= 0 {
				return b != ' ' && b != '\n'
			}
		}
		return true
	}
}
