package guard

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// nothing is the character of a sequence that does not show on a screen.
const nothing rune = -1

// decoding turns one spelling of text into a plainer one. It keeps no map of offsets, since only the rare text with a
// find in it needs one: a cursor goes over that text again.
type decoding struct {
	opens [256]uint8 // 1 for a byte that may start a sequence
	// read gives the character that the start of text stands for, and its width there. Zero leaves a byte as it is.
	read func(text []byte) (r rune, width int)
}

func newDecoding(openers string, read func([]byte) (rune, int)) *decoding {
	d := &decoding{read: read}
	for _, b := range []byte(openers) {
		d.opens[b] = 1
	}
	return d
}

var (
	asItIs = newDecoding("", nil)
	// fromJSON decodes the content of a JSON string.
	fromJSON = newDecoding(`\`, readJSONEscape)
	// fromTools undoes what programs do to text that they print: colours, quoting at any depth, and the escapes of
	// URLs and HTML. It is a guess, so text is searched both before and after it.
	fromTools = newDecoding("\\%&^[\x00\x1b\xc2\xe2", readToolEscape)
)

// next finds the first sequence from an offset on. Its width is zero if there is none.
func (d *decoding) next(source []byte, from int) (at int, r rune, width int) {
	for at = from; ; at++ {
		if at += d.plainLength(source[at:]); at == len(source) {
			return at, 0, 0
		}
		if r, width = d.read(source[at:]); width > 0 {
			return at, r, width
		}
	}
}

// plainLength counts the bytes before the first that may start a sequence.
func (d *decoding) plainLength(text []byte) (at int) {
	switch d {
	case asItIs:
		return len(text)
	case fromJSON:
		return int(min(uint(bytes.IndexByte(text, '\\')), uint(len(text))))
	}
	o := &d.opens
	for ; at+8 <= len(text); at += 8 {
		b := (*[8]byte)(text[at:])
		if o[b[0]]|o[b[1]]|o[b[2]]|o[b[3]]|o[b[4]]|o[b[5]]|o[b[6]]|o[b[7]] != 0 {
			break
		}
	}
	for at < len(text) && o[text[at]] == 0 {
		at++
	}
	return at
}

// decode returns the source itself if there is nothing to change, and otherwise uses room.
// It moves part from a span of the source to one of the text that holds at least as much.
func (d *decoding) decode(source []byte, room *[]byte, part *extent) (text []byte, changed bool) {
	text = (*room)[:0]
	for from, was := 0, *part; ; {
		at, r, width := d.next(source, from)
		if width == 0 && from == 0 {
			return source, false
		}
		if from == 0 { // growing by steps would leave several copies of a large file to collect
			text = slices.Grow(text, len(source))
		}
		if text = append(text, source[from:at]...); width == 0 {
			*room = text
			return text, true
		}
		if from = at + width; r != nothing {
			text = utf8.AppendRune(text, r)
		}
		if at < was.start {
			part.start = max(was.start-from+len(text), 0)
		}
		if at < was.end {
			part.end = max(was.end-from, 0) + len(text)
		}
	}
}

// cursor finds where offsets in decoded text came from. It only moves forward.
type cursor struct {
	*decoding
	source      []byte
	at, decoded int
}

// seek gives the first place in the source by which that much has been decoded.
func (c *cursor) seek(decoded int) int {
	for c.decoded < decoded {
		if r, width := c.sequence(); width == 0 {
			c.at, c.decoded = c.at+1, c.decoded+1
		} else {
			c.at, c.decoded = c.at+width, c.decoded+max(utf8.RuneLen(r), 0)
		}
	}
	return c.at
}

func (c *cursor) sequence() (r rune, width int) {
	if c.at < len(c.source) && c.opens[c.source[c.at]] != 0 {
		return c.read(c.source[c.at:])
	}
	return 0, 0
}

// locate turns a span of the decoded text into one of the source, without the colour codes on either side.
func (c *cursor) locate(start, end int) (int, int) {
	c.seek(start)
	for r, width := c.sequence(); width > 0 && r == nothing; r, width = c.sequence() {
		c.at += width
	}
	ahead := *c
	return c.at, ahead.seek(end)
}

// readNumber reads exactly that many digits of a base up to 16.
func readNumber(text []byte, length int, base rune) (value rune, ok bool) {
	if length == 0 || len(text) < length {
		return 0, false
	}
	for _, b := range text[:length] {
		next := rune(b&0x0f + 9*(b>>6))
		if classOf[b]&hexadecimal == 0 || next >= base {
			return 0, false
		}
		value = value*base + next
	}
	return value, true
}

var shortEscapes = [256]byte{'n': '\n', '"': '"', 't': '\t', '\\': '\\', 'r': '\r', '/': '/', 'b': '\b', 'f': '\f'}

func readJSONEscape(text []byte) (rune, int) {
	if b := shortEscapes[byteAt(text, 1)]; b != 0 {
		return rune(b), 2
	}
	if escapeLength(text) != 6 {
		return 0, 0
	}
	r, _ := readNumber(text[2:], 4, 16)
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if escapeLength(text[6:]) == 6 {
		second, _ := readNumber(text[8:], 4, 16)
		if pair := utf16.DecodeRune(r, second); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return utf8.RuneError, 6
}

const escape = 0x1b

func readToolEscape(text []byte) (r rune, width int) {
	switch text[0] {
	case '\\':
		r, width = readBackslashed(text)
	case '%':
		r, width = readPercent(text)
	case '&':
		r, width = readEntity(text)
	case '[':
		return nothing, bareColourLength(text)
	case '^':
		if hasPrefix(text, "^[[") || hasPrefix(text, "^[(") {
			r, width = escape, 2
		}
	default:
		if r, width = utf8.DecodeRune(text); r != escape && !isInvisible(r) && r != noBreakSpace && r != '␛' {
			return 0, 0
		}
	}
	switch {
	case r == escape || r == '␛':
		return nothing, width + controlLength(text[width:])
	case isInvisible(r): // NUL is every other byte of UTF-16
		return nothing, width
	case r == noBreakSpace:
		return ' ', width
	case r != nothing && !utf8.ValidRune(r):
		return 0, 0
	}
	return r, width
}

const noBreakSpace = 0xa0

func isInvisible(r rune) bool { return r == 0 || r >= 0x200b && r <= 0x200d }

// readBackslashed takes any number of backslashes for one, since each layer of quoting doubles them.
func readBackslashed(text []byte) (rune, int) {
	rest := bytes.TrimLeft(text, `\`)
	run, next := len(text)-len(rest), byteAt(rest, 0)
	length, base := 0, rune(16)
	switch next {
	case 'n', 'r', 't':
		return rune(shortEscapes[next]), run + 1
	case 'u':
		length = 4
	case 'x':
		length = 2
	case '0':
		length, base = 2, 8
	}
	if r, ok := readNumber(rest[min(1, len(rest)):], length, base); ok {
		return r, run + 1 + length
	}
	switch {
	case next|0x20 == 'e' && byteAt(rest, 1) == '[':
		return escape, run + 1
	case next == '\n': // a line that is continued
		return nothing, len(text) - len(bytes.TrimLeft(rest[1:], " \t"))
	case len(rest) > 0 && next >= ' ' && next < 0x7f && classOf[next]&alphanumeric == 0:
		return rune(next), run + 1
	}
	return '\\', run
}

func readPercent(text []byte) (rune, int) {
	const longest = 16
	at := 1
	for at < longest && hasPrefix(text[at:], "25") && span(head(text[at+2:], 2), hexadecimal) == 2 { // encoded again
		at += 2
	}
	if r, ok := readNumber(text[at:], 2, 16); ok && r < utf8.RuneSelf {
		return r, at + 2
	}
	return 0, 0
}

const longestEntity = 8 // after its &

func readEntity(text []byte) (rune, int) {
	name, _, ended := bytes.Cut(head(text[1:], longestEntity), []byte(";"))
	if !ended {
		return 0, 0
	}
	r, ok := rune(0), true
	switch string(name) {
	case "amp":
		r = '&'
	case "lt":
		r = '<'
	case "gt":
		r = '>'
	case "quot":
		r = '"'
	case "apos":
		r = '\''
	case "nbsp":
		r = ' '
	default:
		if hasPrefix(name, "#x") {
			r, ok = readNumber(name[2:], len(name)-2, 16)
		} else if ok = hasPrefix(name, "#"); ok {
			r, ok = readNumber(name[1:], len(name)-1, 10)
		}
	}
	if !ok {
		return 0, 0
	}
	return r, len(name) + 2
}

// longestColour has room for a foreground and a background in 24 bits.
const longestColour = 48

// colourLength is the length of the "[01;31m" or "[K" at the start of text, or zero.
func colourLength(text []byte) int {
	length := commandLength(text)
	if length == 0 || text[length-1] != 'm' && text[length-1] != 'K' || slices.ContainsFunc(text[1:length-1], func(b byte) bool { return b > ';' }) {
		return 0
	}
	return length
}

// bareColourLength is colourLength where the ESC has been filtered out. A [m or [K by itself is then ordinary code.
func bareColourLength(text []byte) int {
	length := colourLength(text)
	isNumbered := isAt(text, 1, digit) && strings.IndexByte(digits+";m", byteAt(text, 2)) >= 0
	switch {
	case length == 0 || !isNumbered && !hasPrefix(text, "[m[K"):
		return 0
	case hasPrefix(text[length:], "[K"):
		return length + len("[K")
	}
	return length
}

func commandLength(text []byte) int {
	if byteAt(text, 0) != '[' {
		return 0
	}
	at := 1
	for at < min(longestColour, len(text)) && text[at] >= '0' && text[at] <= '?' {
		at++
	}
	if !isAt(text, at, letter) {
		return 0
	}
	return at + 1
}

const longestLink = 512

// cutLength is how much of the start of text may be the rest of a long sequence: a link, or a continued line's indent.
func cutLength(text []byte) int {
	link := head(text, longestLink)
	linkEnd := max(bytes.IndexByte(link, '\a'), bytes.IndexByte(link, escape))
	indentEnd := len(text) - len(bytes.TrimLeft(text[min(len(`\u0020`), len(text)):], blanks)) // an escape may be cut too
	return max(linkEnd, indentEnd)
}

// controlLength is how much of the text after an ESC is for the terminal.
func controlLength(text []byte) int {
	switch byteAt(text, 0) {
	case '(': // a character set, which tput resets with each colour
		return min(2, len(text))
	case '\\': // the end of a link
		return 1
	case ']':
		link := head(text, longestLink)
		end := bytes.IndexAny(link, "\a\x1b")
		if end < 0 && len(text) < longestLink { // it was cut short
			return len(text)
		}
		if end >= 0 && link[end] == '\a' {
			end++
		}
		return max(end, 0)
	}
	return commandLength(text)
}
