package guard

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

const (
	plainPassword = "password"
	namedSecret   = "key or token"

	shortestPassword = 6
	shortestIssued   = 20
)

// namedKinds have no form of their own, and are known by the name or the option that they are given to.
func namedKinds() (kinds []kind) {
	const afterName = "=: \t\"'\\>"
	var mayHold gate
	add := func(name, prefixes, next string, read reader) {
		for prefix := range strings.SplitSeq(prefixes, "|") {
			kinds = append(kinds, kind{
				name: name, prefix: prefix, anyCase: next == afterName, shape: []string{next}, read: read, mayHold: mayHold,
				guessable: name == plainPassword, unmarked: true, vagueness: byName,
			})
		}
	}
	add(plainPassword, "requirepass", " ", readNextWord)
	add(plainPassword, "SECRET|SECRET_KEY", "=", readChosenSecret)
	add(plainPassword, "sqlcmd", "", passwordOption(" -P "))
	add(plainPassword, "mysql|mariadb", "", passwordOption(" -p"))
	add(plainPassword, "docker login|podman login|az login|mongosh", "", passwordOption(" -p "))
	add(plainPassword, "sshpass -p", " ", readNextWord)
	add(plainPassword, "redis-cli", "", passwordOption(" -a "))
	add(plainPassword, "curl ", "", readCurlPassword)
	add(plainPassword, ":5432:", "", readPasswordFile)
	add(plainPassword, ":thin:", "", readOraclePassword)
	add(namedSecret, "earer ", "", readBearer)
	mayHold = mayBeGiven(shortestPassword)
	add(plainPassword, "password|passwd|passphrase|_pass|_pwd|identified by", afterName, readNamedPassword)
	add(plainPassword, "pass|PASS|pwd", `=:"\`, readShortlyNamedPassword)
	mayHold = mayBeGiven(shortestIssued)
	add(namedSecret, "secret|token|_key|-key|apikey|key_base", afterName, readNamedSecret)
	add(namedSecret, "ecretKey|ccessKey|rivateKey", "", readNamedSecret)
	return kinds
}

func readNamedPassword(text []byte, _, end int) match {
	var s setting
	if !s.read(text, end) || !isPassword(&s.written, s.isLiteral) || !containsFold(s.name, accountWords...) && !isStrong(s.text()) {
		return match{}
	}
	return s.match(text)
}

// accountWords tell a password's name from render_pass, proxy_pass, GIT_ASKPASS and OLD_PWD.
var accountWords = strings.Fields("passw phrase by db sql pg redis mongo rabbit smtp mail ftp ldap user admin root auth login store")

// readShortlyNamedPassword passes over bypass=, and the PASS: of a test's output.
func readShortlyNamedPassword(text []byte, start, end int) match {
	if text[start] == 'P' && (byteAt(text, end) != '=' || hasSuffix(text[:start], "BY")) || text[start] == 'p' && !startsWord(text[:start]) {
		return match{}
	}
	return readNamedPassword(text, start, end)
}

// readChosenSecret takes a secret that a person made up, unless it may be the name under which one is kept.
func readChosenSecret(text []byte, _, end int) match {
	var s setting
	if !s.read(text, end) || !isPassword(&s.written, true) || isIssued(s.text()) {
		return match{}
	}
	if value := s.text(); span(value, urlSafe|dot|slashes) == len(value) && (!bytes.ContainsAny(value, upperLetters) || !isRandom(value)) {
		return match{}
	}
	return s.match(text)
}

// isPassword is strict unless the value is surely a literal, since code gives names and labels to a password's name too.
func isPassword(w *written, isLiteral bool) bool {
	value := w.text()
	var room [len(w.head)]byte
	if len(value) < shortestPassword || isPlaceholder(value) || isReference(value) || isCode(w) {
		return false
	}
	if decoded := wholeText(room[:0], value); decoded != nil {
		return !isPlaceholder(decoded)
	}
	classes := classesIn(value)
	isMixed := classes&letter != 0 && classes&digit != 0 || classes&letter == letter && bytes.ContainsAny(value, passwordSymbols)
	switch {
	case hasMadeUpMark(value):
		return false
	case isLiteral:
		return isMixed || len(value) >= 10 && span(value, letter|dashes) == len(value) && !containsFold(value, standInWords...)
	case !isMixed || containsFold(value, "passw") || w.quote == 0 && (bytes.ContainsAny(value, "([{<") || strings.IndexByte("*&!@", value[0]) >= 0):
		return false
	}
	return isStrong(value) || isWordAndNumber(w)
}

// passwordSymbols are those that people add to a password, and that names and labels do without.
const passwordSymbols = "!@#$%^&*"

// standInWords are in phrases that ask for a password, or that name one.
var standInWords = strings.Fields("pass replace insert enter_ enter- development")

func classesIn(value []byte) (classes class) {
	for _, b := range value {
		classes |= classOf[b]
	}
	return classes
}

// isCode recognises an expression, an option, a pattern, a selector and a hash.
func isCode(w *written) bool {
	value := w.text()
	first, last := value[0], value[len(value)-1]
	switch {
	case first == '$' && w.quote != '\'', bytes.Count(value, []byte("$")) > 2, hasPrefix(value, "--"), first == '@' && (last == '@' || last == ')'):
		return true
	case w.quote != 0: // most of these are in code that joins strings
		return strings.IndexByte(" +.,)=", first) >= 0 || first == '^' && (last == '$' || isAt(value, 1, digit)) ||
			first == '#' && span(value[1:], lower|digit|dashes) == len(value)-1
	}
	name := value[:span(value, urlSafe|dot)]
	isCall := byteAt(value, len(name)) == '(' && last == ')'
	_, member, _ := bytes.Cut(name, []byte("."))
	return isCall || len(name) == len(value) && isAt(name, 0, lower) && isAt(member, 0, letter) && !isRandom(value) || containsFold(value, "?.", "->", "::", "&&")
}

// isStrong reports whether a value could be no name, number or label.
func isStrong(value []byte) bool {
	return bytes.ContainsAny(value, passwordSymbols) || isRandom(value) && bytes.IndexByte(value, ':') < 0
}

// isWordAndNumber takes Autumn2031, and leaves sha256, uint32, col-md-6 and a bare input1.
func isWordAndNumber(w *written) bool {
	value := w.text()
	number := tail(value, spanBack(value, digit, len(value)))
	switch {
	case !isAt(value, 0, letter), span(value, urlSafe) < len(value), bytes.IndexByte(value, '_') >= 0, slices.Contains(bitSizes, string(number)):
		return false
	case bytes.IndexByte(value, '-') >= 0:
		return w.quote != 0 && isAt(value, 0, upper) || len(number) >= 4
	}
	return len(number) >= 2 || w.quote != 0
}

var bitSizes = strings.Fields("16 32 64 128 256 384 512")

// isReference recognises a path or a URL, which says where a secret is kept.
func isReference(value []byte) bool {
	return hasPrefix(value, "./") || hasPrefix(value, "../") || hasPrefix(value, "~/") || hasPrefix(value, "arn:") || hasPrefix(value, "urn:") ||
		hasPrefix(value, "ENC[") || hasPrefix(value, "vault:") ||
		hasPrefix(value[1:], `:\`) || bytes.Contains(value, []byte("://")) || value[0] == '/' && !isRandom(value)
}

// isRandom goes by how often digits, small letters and capitals take turns, which they seldom do in a name.
func isRandom(value []byte) bool {
	turns, hasDigit := 0, false
	for i := 1; i < len(value); i++ {
		last, next := classOf[value[i-1]]&alphanumeric, classOf[value[i]]&alphanumeric
		if hasDigit = hasDigit || next == digit; last != next && last != 0 && next != 0 && (last != upper || next != lower) {
			turns++
		}
	}
	return turns >= 3 && (turns*3 >= len(value) || hasDigit && turns*5 >= len(value))
}

var (
	// secretKeys say that a key is a credential. Most keys in code name a row or an entry.
	secretKeys = strings.Fields("api secret private access encryption signing master app auth subscription")
	// harmlessNames are of keys and tokens that are published, or that stand for a request or a page of results.
	harmlessNames = strings.Fields(`pub site anon gpg pgp cache partition object idempot next page contin cursor clienttoken client_token
		csrf xsrf sync request cancel lock resume change task start creation kms project_key`)
)

func namesSecret(name, value []byte) bool {
	stem, isKey := cutSuffixFold(name, "key")
	if isFingerprint := len(value) == 40 && span(value, upper|digit) == 40 && span(value, hexadecimal) == 40; isFingerprint && containsFold(name, "sign", "apt_") {
		return false
	}
	if _, isSecret := cutSuffixFold(bytes.TrimRight(stem, "-_"), secretKeys...); isSecret || containsFold(name, "secret") {
		return !containsFold(name, "public", "publishable")
	}
	// Of the other keys, one with a colon or a dot names a stored object.
	return (!isKey || isVariable(name) && !bytes.ContainsAny(value, ":.")) && !containsFold(name, harmlessNames...)
}

func readNamedSecret(text []byte, _, end int) match {
	s := setting{written: written{isToken: true}}
	if !s.read(text, end) || !isIssued(s.text()) || !namesSecret(s.name, s.text()) {
		return match{}
	}
	return s.match(text)
}

func readBearer(text []byte, start, end int) match {
	var w written
	l := lexer{text, end}
	if l.value(&w, ")"); byteAt(text, start-1)|0x20 != 'b' || !isIssued(w.text()) {
		return match{}
	}
	return w.match(text)
}

// isIssued reports whether a value is long and random enough for a machine to have made it.
func isIssued(value []byte) bool {
	const shortestWord = 10
	if len(value) < shortestIssued || isReference(value) || hasPrefix(value, "pk_") || hasPrefix(value, "0x") && len(value) == len("0x")+40 ||
		hasPrefix(value, "eyJ") && bytes.IndexByte(value, '.') > 0 {
		return false // a publishable key, a blockchain's address, or a JWT, which has its own reader
	}
	longestWord := 0
	for i, b := range value {
		if classOf[b]&(urlSafe|slashes|dot) == 0 && strings.IndexByte("=~:|", b) < 0 {
			return false
		}
		if longestWord < shortestWord && !isAt(value, i-1, alphanumeric) {
			longestWord = span(value[i:], alphanumeric)
		}
	}
	return longestWord >= shortestWord && isRandom(value) && !(token{}).isMadeUp(value) && !containsFold(value, "token", "...", "::", "sha256:", "sha512-")
}

// passwordAfter takes a word that is surely meant as a password.
func passwordAfter(text []byte, at int, ends string) match {
	var w written
	l := lexer{text, at}
	if l.value(&w, ends); !isPassword(&w, true) {
		return match{}
	}
	return w.match(text)
}

func readNextWord(text []byte, _, end int) match { return passwordAfter(text, end+1, "") }

// afterOption gives where the value of an option starts, in the command that goes on from an offset, or else zero.
func afterOption(text []byte, at int, option string) int {
	const reach = 300
	between, _, found := bytes.Cut(head(text[at:], reach), []byte(option))
	if !found || holdsLineBreak(between) && !containsFold(between, " \\\n", ` \\\n`) || containsFold(between, " && ", " | ", " || ") || startsCommand(between) {
		return 0
	}
	return at + len(between) + len(option)
}

// startsCommand tells a semicolon between commands from one in a quoted argument.
func startsCommand(text []byte) bool {
	before, _, found := bytes.Cut(text, []byte("; "))
	return found && !bytes.ContainsAny(before, quotes)
}

func passwordOption(option string) reader {
	return func(text []byte, start, end int) match {
		if hasSuffix(text[:start], "-l") { // a library to link with
			return match{}
		}
		at := afterOption(text, end, option)
		if isAnother := byteAt(text, at+span(head(text[at:], longRun), lower|dashes)) == '='; at == 0 || isAnother { // such as -port=
			return match{}
		}
		return passwordAfter(text, at, "")
	}
}

// readCurlPassword reads curl -u USER:PASSWORD.
func readCurlPassword(text []byte, _, end int) match {
	l := lexer{text, cmp.Or(afterOption(text, end-1, " -u"), afterOption(text, end-1, " --user "))}
	if l.at == 0 {
		return match{}
	}
	l.skip(blanks)
	l.take(quotes)
	user, _, found := bytes.Cut(head(text[l.at:], longRun), []byte(":"))
	if !found || bytes.IndexByte(user, ' ') >= 0 {
		return match{}
	}
	return passwordAfter(text, l.at+len(user)+1, "")
}

// readPasswordFile reads host:5432:database:user:password, a line of .pgpass.
func readPasswordFile(text []byte, _, at int) match {
	for range 2 {
		length := span(head(text[at:], longRun), urlSafe|dot)
		if byteAt(text, at) == '*' {
			length = 1
		}
		if at += length + 1; length == 0 || byteAt(text, at-1) != ':' {
			return match{}
		}
	}
	return passwordAfter(text, at, ":")
}

// readOraclePassword reads jdbc:oracle:thin:user/password@host.
func readOraclePassword(text []byte, _, at int) match {
	if at += span(head(text[at:], longRun), urlSafe); byteAt(text, at) != '/' {
		return match{}
	}
	return passwordAfter(text, at+1, "@")
}
