package guard

import (
	"bytes"
	"slices"
	"strings"
)

// personalKinds takes the words of guard.personal_kinds.
func personalKinds(names []string) (kinds []kind) {
	if len(names) == 0 {
		names = []string{"card", "iban", "national_id"}
	}
	var formats []format
	if slices.Contains(names, "card") {
		formats = append(formats, cardFormats()...)
	}
	if slices.Contains(names, "national_id") {
		formats = append(formats, nationalFormats()...)
	}
	if slices.Contains(names, "phone") {
		const inPhone = digits + " -.()"
		formats = append(formats, phoneFormats()...)
		kinds = append(kinds, kind{name: phoneNumber, shape: []string{"+", digits[1:], inPhone, inPhone, inPhone, inPhone, inPhone}, read: readInternationalPhone})
	}
	kinds = append(kinds, numberKinds(formats)...)
	if slices.Contains(names, "iban") {
		const inIBAN = upperLetters + digits + " -"
		kinds = append(kinds, kind{
			name: "IBAN", shape: []string{upperLetters, upperLetters, digits, digits, inIBAN, inIBAN}, read: readIBAN,
			behind: allBut(lowerLetters+upperLetters+digits) + "nrtbf", // the ends of escapes
		})
	}
	if slices.Contains(names, "email") {
		const inName = lowerLetters + upperLetters + digits
		kinds = append(kinds, kind{name: emailAddress, shape: []string{"@", inName, inName + "-."}, read: readEmail})
	}
	for i := range kinds {
		kinds[i].personal, kinds[i].guessable, kinds[i].vagueness = true, true, byDigits
		if kinds[i].isNumber() {
			kinds[i].mayHold = isOutsideData
		}
	}
	return kinds
}

func (k *kind) isNumber() bool { return k.personal && k.name != emailAddress }

// beforeNumber lists the bytes after which a number may start: punctuation, the letters of \n, \r and \t, and the last
// byte of any character beyond ASCII.
func beforeNumber() string {
	list := []byte(" \t\r\n\"'`:=,;|([{<>+-/#*nrt")
	for b := byte(0x80); b < 0xc0; b++ {
		list = append(list, b)
	}
	return string(list)
}

// ibanLengths is by country.
var ibanLengths = func() map[string]int {
	lengths := map[string]int{}
	for length, countries := range map[int]string{
		15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
		22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST",
		26: "IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV", 29: "BR EG PS QA UA",
		30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
	} {
		for country := range strings.FieldsSeq(countries) {
			lengths[country] = length
		}
	}
	return lengths
}()

// readIBAN takes one that is written whole or in groups.
func readIBAN(text []byte, start, _ int) match {
	if !startsNumber(text[:start]) {
		return match{}
	}
	length := ibanLengths[string(head(text[start:], 2))]
	var room [34]byte
	iban, at := room[:0], start
	for ; len(iban) < length; at++ {
		if b := byteAt(text, at); classOf[b]&(upper|digit) != 0 {
			iban = append(iban, b)
		} else if b != ' ' && b != '-' || !isAt(text, at+1, upper|digit) {
			return match{}
		}
	}
	if length == 0 || isAt(text, at, alphanumeric) || span(iban[2:4], digit) < 2 || mod97(mod97(0, iban[4:]), iban[:4]) != 1 {
		return match{}
	}
	return match{start: start, end: at, detail: &detail{value: bytes.Clone(iban)}}
}

// notDomains end file names such as icon@2x.png.
var notDomains = strings.Fields("png jpg jpeg gif svg webp ico css js mjs cjs jsx ts tsx json go rb html txt yaml yml service socket timer tgz gz zip plt")

func readEmail(text []byte, at, _ int) match {
	const longestLocal, longestDomain = 64, 253
	if byteAt(text, at) != '@' {
		return match{}
	}
	start := at
	for start > at-longestLocal && (isAt(text, start-1, urlSafe|dot) || byteAt(text, start-1) == '+') {
		start--
	}
	if start > 0 {
		start = min(start+max(escapeLength(text[start-1:])-1, 0), at)
	}
	start = at - len(bytes.TrimLeft(text[start:at], "+-."))
	domain := bytes.TrimRight(text[at+1:at+1+span(head(text[at+1:], longestDomain), urlSafe|dot)], ".-_")
	top := domain[bytes.LastIndexByte(domain, '.')+1:]
	if start == at || len(top) < 2 || len(top) == len(domain) || span(top, letter) < len(top) || slices.Contains(notDomains, string(top)) {
		return match{}
	}
	// The user of a URL or of SSH is no address.
	word := tail(text[:start], 128)
	word = word[len(word)-wordLengthBack(word):]
	if scheme := bytes.LastIndex(word, []byte("://")); string(text[start:at]) == "git" ||
		scheme >= 0 && !bytes.ContainsAny(word[scheme+len("://"):], "/?,\"\n\\") {
		return match{}
	}
	end := at + 1 + len(domain)
	return match{start: start, end: end, detail: &detail{value: bytes.ToLower(text[start:end])}}
}

const (
	phoneNumber  = "phone number"
	emailAddress = "e-mail address"
)

func phoneFormats() []format {
	labels := []string{"phone", "tel", "telephone", "mobile", "cell", "fax"}
	isNorthAmerican := func(n number) bool { return n.at(0) >= 2 && n.at(3) >= 2 }
	isNational := func(n number) bool { return n.at(0) == 0 && n.at(1) > 0 }
	return slices.Concat(
		formatsOf(phoneNumber, isNorthAmerican, labels, plain, "999-999-9999", "999.999.9999", "999) 999-9999", "999)999-9999"),
		formatsOf(phoneNumber, isNorthAmerican, labels, labelled, "999 999 9999", "9999999999"),
		formatsOf(phoneNumber, isNational, labels, labelled,
			"999 9999 9999", "9999 999 9999", "99999 999999", "9999 999 999", "999 99999999", "9999 9999999", "9999999999", "99999999999"),
	)
}

// readInternationalPhone wants a break between the digits, or the length of a whole number, to tell it from a diff's line.
func readInternationalPhone(text []byte, start, _ int) match {
	if byteAt(text, start) != '+' || !isAt(text, start+1, digit) || text[start+1] == '0' || !startsNumber(text[:start]) {
		return match{}
	}
	var room [16]byte
	number, end, breaks := room[:0], start, ""
	for at := start + 1; at < len(text) && at <= end+3 && len(number) < len(room); at++ {
		if b := text[at]; classOf[b]&digit != 0 {
			number, end = append(number, b), at+1
		} else if i := strings.IndexByte(" -.()", b); i < 0 || b == text[at-1] {
			break
		} else if breaks == "" && isAt(text, at+1, digit) || byteAt(text, at+1) == '(' {
			breaks = " -.()"[i : i+1]
		}
	}
	written := text[start:end]
	switch country := span(written[1:], digit); {
	case len(number) < 10 || len(number) > 13 || number[0] == '1' && (len(number) != 11 || number[1] < '2') || !endsNumber(text[end:]):
	case breaks == "" && len(number) < 11, breaks != "" && country > 3, bytes.Count(written, []byte(".")) == 1:
	default:
		return match{start: start, end: end, detail: &detail{value: bytes.Clone(number)}}
	}
	return match{}
}
