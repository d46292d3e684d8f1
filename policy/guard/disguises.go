package guard

import "bytes"

// disguise is a sign, in a raw body, of a spelling that may keep the sieve from seeing a kind's prefix or shape.
// Every sequence that a decoding knows must set one off, except a few escapes that no prefix holds, such as \n, \" and
// \u003c. So a shape that takes one of those characters must take its escape too.
type disguise struct {
	shape []string
	holds func(body []byte, at int) bool
}

func always([]byte, int) bool { return true }

// colours are the disguises that a colour code sets off, on every line of some tools' output.
func colours() []disguise {
	isColour := func(body []byte, at int) bool { return colourLength(body[at:]) > 0 }
	return []disguise{
		{[]string{`\`, "u", "0", "0", "01234567aA"}, isNeedlessEscape},
		{[]string{`\`, "u", hexDigits, hexDigits, hexDigits, hexDigits, digits + upperLetters}, isBeforeNumber},
		{[]string{"[", digits, ";m"}, isColour},
		{[]string{"[", digits, digits, digits + ":;mK"}, isColour},
		{[]string{"[", "m", "[", "K"}, always},
	}
}

func disguises() []disguise {
	const backslash = `\`
	return []disguise{
		{[]string{backslash, "u", "2", "04", "01", "bcdBCD"}, isNeedlessEscape},
		{[]string{backslash, "/"}, always},
		{[]string{backslash, backslash, allBut(lowerLetters+upperLetters+digits+`"\`) + "ux0eE"}, isInnerEscape},
		{[]string{backslash, backslash, backslash, "n"}, func(body []byte, at int) bool { return !isEscaped(body, at) }}, // a line that is continued
		{[]string{"%", "01234567", hexDigits}, always},
		{[]string{"&", "#qglna", digits + "xutbmp"}, func(body []byte, at int) bool { _, width := readEntity(body[at:]); return width > 0 }},
		{[]string{"^", "[", "[("}, always},
		{[]string{"\xc2", "\xa0"}, always},
		{[]string{"\xe2", "\x80\x90", "\x8b\x8c\x8d\x9b"}, always},
	}
}

// isBeforeNumber reports whether an escape hides the byte before a number, which is part of its shape.
func isBeforeNumber(body []byte, at int) bool {
	rest := body[at+escapeLength(body[at:]):]
	return isAt(rest, 2, digit) && isAt(rest, 3, digit)
}

// isNeedlessEscape passes over the \u003c, \u003e and \u0026 with which Go writes code, unless they start an entity.
func isNeedlessEscape(body []byte, at int) bool {
	switch r, width := readJSONEscape(body[at:]); {
	case width == 0 || r == '<' || r == '>':
		return false
	case r == '&':
		return bytes.IndexByte(head(body[at+width:], longestEntity), ';') >= 0
	default:
		return r < 0x80 || r == noBreakSpace || r == '␛' || isInvisible(r)
	}
}

// isInnerEscape passes over the letters after a backslash in a path, and over Go's escapes in a string of JSON.
func isInnerEscape(body []byte, at int) bool {
	r, _ := readBackslashed(body[at+1:])
	isGos := byteAt(body, at+2) == 'u' && (r == '<' || r == '>' || r == '&')
	return !isAt(body, at+2, letter|digit) || r != '\\' && !isGos
}
