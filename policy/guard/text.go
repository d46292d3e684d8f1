package guard

import "bytes"

type class uint8

const (
	lower class = 1 << iota
	upper
	digit
	hexadecimal
	dashes  // - and _
	slashes // / and +
	dot

	letter       = lower | upper
	alphanumeric = letter | digit
	urlSafe      = alphanumeric | dashes
	base64       = alphanumeric | slashes
)

const (
	lowerLetters = "abcdefghijklmnopqrstuvwxyz"
	upperLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits       = "0123456789"
	hexDigits    = digits + "abcdefABCDEF"
)

var classOf = func() (table [256]class) {
	for i, members := range []string{lowerLetters, upperLetters, digits, hexDigits, "-_", "/+", "."} {
		for _, b := range []byte(members) {
			table[b] |= 1 << i
		}
	}
	return table
}()

// byteAt gives a space for any place outside the text.
func byteAt(text []byte, at int) byte {
	if uint(at) >= uint(len(text)) {
		return ' '
	}
	return text[at]
}

func isAt(text []byte, at int, of class) bool { return classOf[byteAt(text, at)]&of != 0 }

// span is the length of the run of a class's bytes at the start of text.
func span(text []byte, of class) int {
	for i, b := range text {
		if classOf[b]&of == 0 {
			return i
		}
	}
	return len(text)
}

// spanBack is the length of the run at the end of text, up to most.
func spanBack(text []byte, of class, most int) (length int) {
	for length < most && isAt(text, len(text)-1-length, of) {
		length++
	}
	return length
}

func wordLengthBack(text []byte) int { return len(text) - 1 - bytes.LastIndexByte(text, ' ') }

func tail(text []byte, length int) []byte { return text[max(len(text)-length, 0):] }
func head(text []byte, length int) []byte { return text[:min(len(text), length)] }

func hasPrefix(text []byte, prefix string) bool { return string(head(text, len(prefix))) == prefix }
func hasSuffix(text []byte, suffix string) bool { return string(tail(text, len(suffix))) == suffix }

// indexFold finds a lower-case word in text of either case.
func indexFold(text []byte, word string) int {
	for at := 0; at+len(word) <= len(text); at++ {
		if text[at]|0x20 == word[0]|0x20 && bytes.EqualFold(text[at:at+len(word)], []byte(word)) {
			return at
		}
	}
	return -1
}

func containsFold(text []byte, words ...string) bool {
	for _, word := range words {
		if indexFold(text, word) >= 0 {
			return true
		}
	}
	return false
}

// escapeLength is the length of the \n, \r, \t or \uXXXX at the start of text, or zero.
func escapeLength(text []byte) int {
	switch next := byteAt(text, 1); {
	case byteAt(text, 0) != '\\':
	case next == 'n', next == 'r', next == 't':
		return 2
	case next == 'u' && span(head(text[2:], 4), hexadecimal) == 4:
		return 6
	}
	return 0
}

func lineBreakLength(text []byte) int {
	for _, spelling := range [...]string{"\n", "\r\n", `\n`, `\r\n`, `\\n`, `\\r\\n`} {
		if hasPrefix(text, spelling) {
			return len(spelling)
		}
	}
	return 0
}

func holdsLineBreak(text []byte) bool {
	return bytes.IndexByte(text, '\n') >= 0 || bytes.Contains(text, []byte(`\n`))
}

// endsInEscape reports whether the last byte of text belongs to an escape or a colour code, and so to no word.
func endsInEscape(text []byte) bool {
	from := func(back int) byte { return byteAt(text, len(text)-back) }
	if from(2) == '\\' || from(3) == '%' || from(6) == '\\' && from(5) == 'u' {
		return true
	}
	if from(1) != 'm' && from(1) != 'K' {
		return false
	}
	code := tail(text, longestColour)
	code = code[max(bytes.LastIndexByte(code, '['), 0):]
	return colourLength(code) == len(code)
}

// longRun is more than any name or line number that a tool puts in front of a line.
const longRun = 64

// startsWord reports whether what follows this text is not the middle of a word or of encoded data.
func startsWord(before []byte) bool {
	switch last := classOf[byteAt(before, len(before)-1)]; {
	case last&(urlSafe|slashes) == 0 || endsInEscape(before):
		return true
	case last&letter != 0:
		return hasSuffix(before[:len(before)-1], " -") // the value of an option, as in curl -uTOKEN:
	case last&base64 != 0 && spanBack(before, base64, longRun) == longRun && isEncoded(tail(before, longRun)):
		return false
	}
	return spanBack(before, urlSafe, longRun) < longRun // as after "12-" from grep, or "--" in a diff
}

// isEncoded tells base 64 from a long name or path, which has few capitals.
func isEncoded(run []byte) bool {
	capitals := 0
	for _, b := range run {
		if classOf[b]&upper != 0 {
			capitals++
		}
	}
	return capitals*5 > len(run) && capitals < len(run) && span(run, hexadecimal) < len(run)
}
