package guard

import (
	"bytes"
	"slices"
	"strings"
)

// longestCredentials has room for a cloud's sign-in token in the place of a password.
const longestCredentials = 4096

// shortestUserToken is for https://TOKEN@host. It is longer than the public key in a DSN of Sentry's.
const shortestUserToken = 36

func password(prefix string, read reader, mayHold gate) kind {
	return kind{
		name: "password in a connection URL", prefix: prefix, anyCase: strings.HasSuffix(prefix, "="), read: read, mayHold: mayHold,
		guessable: true, unmarked: true, vagueness: inURL,
	}
}

// endsURL reports whether text starts with what stands around a URL and never in one.
func endsURL(text []byte) bool {
	if run := backslashes(text); run > 0 {
		return strings.IndexByte(`nrt"\`, byteAt(text, run)) >= 0
	}
	return text[0] <= ' ' || text[0] == '"' || text[0] == '\'' || text[0] == '`'
}

// backslashes counts those that start text, as far as the eight that three layers of JSON make of one.
func backslashes(text []byte) int {
	run := head(text, 8)
	return len(run) - len(bytes.TrimLeft(run, `\`))
}

// domainLength measures the corp\ before a Windows user's name, whose first letter could pass for an escape.
// In JSON that a tool has printed, it is one after localhost or before a capital.
func domainLength(text []byte) int {
	const longest = 15
	name := span(head(text, longest), urlSafe)
	user := name + backslashes(text[name:])
	isEscape := !isVariable(text[:name]) && (string(text[:name]) == "localhost" || isAt(text, user+1, upper))
	if user > name && isAt(text, 0, letter) && isAt(text, user, letter) && !isEscape {
		return user
	}
	return 0
}

// readURLPassword reads scheme://user:password@host. People leave @, # and / unescaped in passwords, and drivers cope.
func readURLPassword(text []byte, start, end int) match {
	colon, atSign := 0, 0
scan:
	for at := end + domainLength(text[end:]); at < min(len(text), end+longestCredentials) && !endsURL(text[at:]); at++ {
		switch text[at] {
		case ':':
			if hasPrefix(text[at:], "://") {
				break scan
			} else if colon == 0 {
				colon, atSign = at, 0 // a user's name may hold an @
			}
		case '@':
			atSign = at
		case '[':
			if colon == 0 {
				return match{}
			}
		case '/', '?', '#', ',':
			if colon == 0 || atSign > 0 || isPort(text[colon+1:at]) || text[at] == '/' && containsFold(tail(text[:start], 5), "http", "ws", "file") {
				break scan
			}
		}
	}
	host := text[min(atSign+1, len(text)):]
	if user := text[end:max(atSign, end)]; colon == 0 && len(user) >= shortestUserToken && isIssued(user) {
		return match{start: end, end: atSign}
	}
	if colon == 0 || atSign < colon || !isAt(text, start-1, alphanumeric) || len(host) == 0 || endsURL(host) {
		return match{}
	}
	if isDrive := colon == end+1 && text[colon+1] == '\\'; isDrive {
		return match{}
	}
	// These pin a version: docker://image:tag@sha256:… and ssh://git@host:team/repo@tag.
	if hasPrefix(host, "sha256:") || hasPrefix(text[end:], "git@") {
		return match{}
	}
	return passwordAt(text, text[end:colon], colon+1, atSign)
}

// isPort also takes a variable that stands for one, such as $PORT or {db_port}.
func isPort(text []byte) bool {
	_, isNamed := cutSuffixFold(bytes.TrimRight(text, "}>"), "port")
	return span(text, digit) == len(text) || isNamed && strings.IndexByte("${<", text[0]) >= 0
}

// readDSNPassword reads user:password@tcp(host), the form of Go's MySQL driver.
func readDSNPassword(text []byte, start, _ int) match {
	from := start
	for from > max(start-128, 0) && !endsURL(text[from-1:]) {
		from--
	}
	if scheme := bytes.Index(text[from:start], []byte("://")); scheme >= 0 {
		return match{}
	}
	user, _, found := bytes.Cut(text[from:start], []byte(":"))
	if !found {
		return match{}
	}
	return passwordAt(text, lastWord(user), from+len(user)+1, start)
}

// readPasswordParameter reads the password=… of a JDBC URL, or of a connection string for ADO.NET, ODBC or libpq.
func readPasswordParameter(text []byte, start, end int) match {
	line, rest := tail(text[:start], 300), head(text[end:], 200)
	for _, lineBreak := range [...]string{"\n", `\n`} {
		if at := bytes.LastIndex(line, []byte(lineBreak)); at >= 0 {
			line = line[at+len(lineBreak):]
		}
		rest, _, _ = bytes.Cut(rest, []byte(lineBreak))
	}
	separator := byteAt(line, len(line)-1)
	if hasSuffix(line, `\u0026`) {
		separator = '&'
	}
	ends := "&;#)"
	switch {
	case strings.IndexByte("?&;", separator) >= 0 && containsFold(line[len(line)-wordLengthBack(line):], "://", "jdbc:"):
	case (separator == ';' || hasSuffix(line, "; ")) && containsFold(line, "server=", "host=", "data source=", "dsn=", "uid=", "user id=", "driver="):
		ends = ";"
	case !isAt(line, len(line)-1, urlSafe|dot) && containsFold(rest, ";server=", ";host=", ";data source=", ";initial catalog="):
		ends = ";"
	case separator == ' ' && !hasSuffix(line, ", ") && containsFold(line, "host=", "dbname="):
		ends = ""
	default:
		return match{}
	}
	// Elsewhere, a value in quotes may be any call's argument.
	mayBeQuoted := ends == ";" || containsFold(line, "dbname=", " user=") && !bytes.Contains(line, []byte(", "))
	first, _ := (&lexer{text, end}).peek()
	switch quoted, isQuoted := quotedPassword(text, end); {
	case mayBeQuoted && quoted.end > 0:
		return passwordAt(text, nil, quoted.start, quoted.end)
	case isQuoted && first != '{': // a bare password may start with a brace
		return match{}
	}
	at := end
	for at < min(len(text), end+longestCredentials) && !endsURL(text[at:]) && strings.IndexByte(ends, text[at]) < 0 {
		at++
	}
	return passwordAt(text, nil, end, at)
}

// quotedPassword reads a value in quotes, which may be doubled, or in ODBC's braces. It is empty in code that joins
// strings or fills in a field.
func quotedPassword(text []byte, at int) (value extent, isQuoted bool) {
	const reach = 200
	l := lexer{text, at}
	closing := l.take(`'"{`)
	if closing == 0 {
		return extent{}, false
	}
	if closing == '{' {
		closing = '}'
	}
	isDoubled := l.take(string(closing)) != 0 // as in C#'s @"Password=""…"""
	first, _ := l.peek()
	for value.start = l.at; l.at < at+reach && strings.IndexByte(" +.,;)&|", first) < 0; {
		b, width := l.peek()
		switch after := (lexer{text, l.at + width}); {
		case b == closing && !isDoubled && after.take(string(closing)) != 0 && isAt(text, after.at, alphanumeric): // a quote within
			width = after.at - l.at
		case b == closing && (b != '}' || isBracedPassword(text[value.start:l.at]) && !isAt(text, l.at+1, alphanumeric)):
			return extent{value.start, l.at}, true
		case b < ' ' || b == closing || strings.IndexByte(quotes, b) >= 0 && (closing != '"' || b != '\''):
			return extent{}, true
		}
		l.at += width
	}
	return extent{}, true
}

// isBracedPassword tells ODBC's {p@ss;word} from a template's {field}.
func isBracedPassword(value []byte) bool {
	return bytes.ContainsAny(value, ";@#%^&*") || isRandom(value)
}

func passwordAt(text, user []byte, start, end int) match {
	if start == end {
		return match{}
	}
	// A placeholder is a public match, so that it overrules a reading of the same text with colour codes in it.
	return match{start: start, end: end, public: bytes.EqualFold(text[start:end], user) || isPlaceholder(text[start:end])}
}

// placeholderWords are what documentation and tests build passwords of, longest first.
var placeholderWords = func() []string {
	words := strings.Fields(`password passwd passw0rd passphrase pass pwd pw word secret token key apikey api access auth oauth
		basic credentials personal my your our the a some any db database user username name admin root guest test testing
		example sample dummy fake demo dev local default foo bar baz qux abc xyz change changeme changeit me here goes this
		is not real super top very strong secure new old wrong bad invalid redacted hidden masked placeholder value string
		postgres postgresql mysql mongo redis rabbit proxy host port x`)
	slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) })
	return words
}()

// isPlaceholder recognises a variable, a template's field, a mask, a marker, and a phrase such as my_password1.
func isPlaceholder(value []byte) bool {
	const shortest = 4
	first, last := value[0], value[len(value)-1]
	switch {
	case len(value) < shortest, hasPrefix(value, "[Edge"), hasPrefix(value, "&quot"), bytes.Count(value, value[:1]) == len(value):
		return true
	case first == '$' && (span(value[1:], upper|digit|dashes) == len(value)-1 || span(value[1:], letter|dashes|dot) == len(value)-1):
		return true
	case first == '%' && last == '%', first == '<' && last == '>', first == '[' && last == ']', first == '(' && last == ')':
		return true
	case first == '{' && last == '}', first == ':', first == '%' && !isAt(value, 2, hexadecimal):
		return true
	case span(value, upper|dashes) == len(value) && bytes.IndexByte(value, '_') >= 0:
		return true
	}
	if containsFold(value, "${", "$(", "{{", "#{", "%(", "***", "...", "…", "xxxx", "$env:", "redacted", "your") {
		return true
	}
	for len(value) > 0 {
		length := span(value, dashes|dot)
		if number := span(value, digit); length == 0 && (number == 1 || hasPrefix([]byte("1234567890"), string(head(value, number)))) {
			length = number
		}
		for i := 0; length == 0 && i < len(placeholderWords); i++ {
			if word := placeholderWords[i]; indexFold(head(value, len(word)), word) == 0 {
				length = len(word)
			}
		}
		if length == 0 {
			return false
		}
		value = value[length:]
	}
	return true
}
