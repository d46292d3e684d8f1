package guard

import "bytes"

// jsonEscape is ESC as nearly every JSON encoder writes it. Other spellings are left to the decodings.
const jsonEscape = `\u001b`

// isAtEscape reports whether a disguise is an ESC, or the code that follows one.
func isAtEscape(body []byte, at int) bool {
	return hasPrefix(body[at:], jsonEscape) || hasSuffix(body[:at], jsonEscape)
}

// isOnlyColoured spares a tool's coloured output both decodings. It reports whether a part has no sign in it once its
// colours are gone.
func (x *search) isOnlyColoured(part extent) bool {
	plain, end := x.withoutColours(part)
	if end > part.end+longestStretch {
		return false
	}
	isClean, isCut := true, end < len(x.body)
	x.each(plain, whole(plain), new(0), func(probe *probe, start, end int) bool {
		isClean = isCut && start >= len(plain)-overlap/2 || !probe.isSign(plain, start, end)
		return isClean
	})
	return isClean
}

// withoutColours gives a part and the overlap after it, and where in the body that ends. It gives up past longestStretch.
// It leaves in an ESC that is quoted twice, or that opens anything but a plain control.
func (x *search) withoutColours(part extent) (plain []byte, end int) {
	const characterSet = jsonEscape + "(B" // tput puts it before a reset
	raw, plain, from, limit := x.body, x.shown[:0], part.start, part.end+overlap
	for at := from; ; at++ {
		next := bytes.IndexByte(raw[at:min(limit, len(raw))], '[')
		if next < 0 || limit > part.end+longestStretch {
			x.shown = append(plain, raw[from:min(limit, len(raw))]...)
			return x.shown, limit
		}
		at += next
		start := at - len(jsonEscape)
		if start < from || string(raw[start:at]) != jsonEscape {
			continue
		}
		if start > from && raw[start-1] == 'B' && hasSuffix(raw[from:start], characterSet) {
			start -= len(characterSet)
		}
		if length := commandLength(raw[at:]); length > 0 && (start == 0 || raw[start-1] != '\\') {
			if plain, from = append(plain, raw[from:start]...), at+length; from > part.end {
				limit += from - start
			}
		}
	}
}
