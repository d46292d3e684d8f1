package guard

import (
	"bytes"
	b64 "encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edge-governance/edge/internal/usage"
)

// wrapping says what a kind's match is, if not a value. Base 64 is decoded only where its place or its first letters
// announce it, and past its first bytes only if those are text.
type wrapping uint8

const (
	// blob is base 64 in a text. If it holds a value, one marker takes the place of all of it.
	blob wrapping = iota + 1
	// attachment is a file in base 64, which the provider must still be able to decode. The markers go inside it.
	attachment
	// manifest is the kind: of a Kubernetes Secret, whose values are anywhere in the same document.
	manifest
)

const encodedLogin = "password in base64"

// deepestWrapping is enough for a kubeconfig that is attached as a file.
const deepestWrapping = 2

func encodedKinds() []kind {
	login := kind{name: encodedLogin, read: readLogin, guessable: true, unmarked: true, vagueness: inURL}
	like := func(k kind, prefix string, next ...string) kind { k.prefix, k.shape = prefix, next; return k }
	file := kind{wrapping: attachment, read: readAttachedMember, mayHold: mayBeMember}
	text := kind{wrapping: blob, read: readBlob, mayHold: isOutsideData, vagueness: inURL}
	return []kind{
		like(login, "Basic "), like(login, "auth", `"\`, `:"\`), like(login, "_auth", "= "),
		like(file, "data", `"\`, `:"\`), like(file, "bytes", `"\`, `:"\`), like(file, "tent", `\`, `"\`),
		{prefix: ";base64,", wrapping: attachment, read: func(text []byte, _, end int) match { return encodedTextAt(text, end) }},
		like(text, "LS0tLS1CRUdJTi"), like(text, "eyJ"), like(text, "ewog"), // -----BEGIN, and JSON
		{name: "value of a Kubernetes Secret", prefix: "Secret", shape: []string{"\r\n\\\"' "}, wrapping: manifest, read: readSecretKind, mayHold: isOutsideWord, guessable: true, unmarked: true, vagueness: byPlace},
	}
}

// isText takes any character set of which ASCII is a part.
func isText(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b == 0x7f || b < ' ' && strings.IndexByte("\t\n\r\f\x1b", b) < 0 })
}

// isTextFile goes by a file's first bytes. A PDF or a drawing starts as text does.
func isTextFile(start []byte) bool {
	const sample = 512
	return isText(head(start, sample)) && !hasPrefix(start, "%PDF") && !hasPrefix(start, "<svg")
}

// wholeText decodes a value into room. It is nil unless all of the value is base 64 of a line or more of text.
func wholeText(room, value []byte) []byte {
	decoded, err := b64.StdEncoding.AppendDecode(room, value)
	if decoded = bytes.TrimRight(decoded, "\r\n"); err != nil || len(decoded) == 0 || !isText(decoded) || !utf8.Valid(decoded) {
		return nil
	}
	return decoded
}

// readLogin takes user:password in base 64, as in a Basic header, Docker's config.json and .npmrc.
func readLogin(text []byte, _, end int) match {
	var s setting
	if l := (lexer{text, end}); text[end-1] == ' ' {
		l.value(&s.written, ")<")
	} else if !s.read(text, end) {
		return match{}
	}
	var room [len(s.head)]byte
	user, password, _ := bytes.Cut(wholeText(room[:0], s.text()), []byte(":"))
	if len(password) == 0 || isPlaceholder(password) || bytes.EqualFold(user, password) {
		// Some services take a key as the user.
		if !isIssued(user) {
			return match{}
		}
	}
	if string(user) == "Aladdin" || string(user) == "s6BhdRkqt3" { // the RFCs' samples
		return match{}
	}
	return s.match(text)
}

func readBlob(text []byte, start, _ int) match {
	if !startsWord(text[:start]) || byteAt(text, start-1) == '.' {
		return match{}
	}
	if m := encodedTextAt(text, start); byteAt(text, m.end) != '.' || !isAt(text, m.end+1, urlSafe) { // no JWT
		return m
	}
	return match{}
}

// readAttachedMember reads the "data": "…" of a document, under the names that providers have for it, and GitHub's "content".
func readAttachedMember(text []byte, _, end int) match {
	l := lexer{text, end}
	if l.take(`"`) == 0 || l.take(":") == 0 {
		return match{}
	}
	if l.skip(" "); l.take(`"`) == 0 {
		return match{}
	}
	return encodedTextAt(text, l.at)
}

// encodedTextAt takes base 64 in either alphabet, and in lines or not, if it starts as a text file does.
func encodedTextAt(text []byte, start int) match {
	const shortest, shortestLine, longestLine, sample = 24, 60, 76, 64
	length := span(head(text[start:], sample), urlSafe|slashes)
	var room [2 * sample]byte
	if length < shortest || !isTextFile(decodeBase64(append(room[:0], text[start:start+length]...), room[sample:sample])) {
		return match{}
	}
	line := span(text[start:], urlSafe|slashes)
	end := start + line
	for last := line; last == line && line >= shortestLine && line <= longestLine && line%4 == 0; {
		next := end + lineBreakLength(text[end:])
		last = span(head(text[next:], line+1), urlSafe|slashes)
		if next == end || last == 0 || last > line || (last+padding(text[next+last:]))%4 != 0 || byteAt(text, next+last) == ':' {
			break
		}
		end = next + last
	}
	return match{start: start, end: end + padding(text[end:])}
}

func padding(text []byte) int { return len(head(text, 2)) - len(bytes.TrimLeft(head(text, 2), "=")) }

// decodeBase64 gives as much as can be decoded. It spoils its input.
func decodeBase64(encoded, room []byte) []byte {
	length := 0
	for at := 0; at < len(encoded); at++ {
		switch b := encoded[at]; {
		case classOf[b]&base64 != 0:
			encoded[length], length = b, length+1
		case classOf[b]&dashes != 0:
			encoded[length], length = "+/"[b/'_'], length+1
		case b == '\\':
			at += max(lineBreakLength(encoded[at:])-1, 0)
		}
	}
	decoded, _ := b64.RawStdEncoding.AppendDecode(room, encoded[:length])
	return decoded
}

// enclosed is the place of a find in an attachment.
type enclosed struct {
	file []byte
	find find
}

// addWrapped adds what is found in a blob or an attachment.
func (x *search) addWrapped(k *kind, text []byte, m match) {
	if x.depth == deepestWrapping {
		return
	}
	file := decodeBase64(bytes.Clone(text[m.start:m.end]), nil)
	seen := map[usage.FindingClass]bool{}
	for _, f := range x.findsInFile(file, false) {
		switch {
		case k.wrapping == attachment:
			f.within = &enclosed{file, f}
		case seen[f.Class] || x.allowed[f.Fingerprint]:
			continue
		default: // it is sent or withheld as a whole, so the fingerprint is of the whole
			seen[f.Class], f.Fingerprint, f.within = true, f.kind.fingerprint(f.Kind, file), nil
			f.Kind += " in base64"
		}
		f.start, f.end, f.vagueness = m.start, m.end, k.vagueness
		x.finds = append(x.finds, f)
	}
}

func (x *search) findsInFile(file []byte, isJSON bool) []find {
	inner := x.newSearch(file)
	defer inner.release()
	inner.isJSON, inner.depth, inner.tally = isJSON, x.depth+1, x.tally
	inner.run()
	return inner.finds
}

// redactAttachment encodes anew the file that holds the first of the finds.
func redactAttachment(finds []find) string {
	var inner []find
	for i := 0; i < len(finds) && finds[i].start == finds[0].start; i++ {
		if f := &finds[i]; f.within != nil {
			inner = append(inner, f.within.find)
			inner[len(inner)-1].Action = f.Action
		}
	}
	slices.SortStableFunc(inner, byPosition)
	return b64.StdEncoding.EncodeToString(redact(finds[0].within.file, inner))
}

func readSecretKind(text []byte, start, end int) match {
	if isAt(text, start-1, letter) || string(nameAtEnd(tail(text[:start], 24))) != "kind" {
		return match{}
	}
	return match{start: start, end: end}
}

// harmlessEntries end the names of what a Secret holds beside its credentials.
var harmlessEntries = strings.Fields("user name host port namespace database db region bucket email type checksum")

// documentEnd gives the end of the first --- line from an offset on, or else of the text.
func documentEnd(text []byte, at int) int {
	for {
		next := bytes.Index(text[at:], []byte("---"))
		if next < 0 {
			return len(text)
		}
		rule := span(text[at+next:], dashes)
		if at += next + rule; rule == len("---") && lineBreakLength(text[at:]) > 0 {
			return at
		}
	}
}

// addManifest adds each name: value in base 64 of the YAML document that holds an offset, and gives the document's end.
// The documents before start have been dealt with.
func (x *search) addManifest(k *kind, text []byte, start, at int) int {
	const shortest = 12
	end := documentEnd(text, start)
	for end <= at {
		start, end = end, documentEnd(text, end)
	}
	for l := (lexer{text, start}); ; {
		colon := bytes.IndexByte(text[min(l.at, end):end], ':')
		if colon < 0 {
			return end
		}
		name := nameAtEnd(tail(text[:l.at+colon], 2*longRun))
		l.at += colon + 1
		l.skip(blanks)
		l.take(quotes)
		m := match{start: l.at, end: l.at + span(text[l.at:], base64)}
		m.end += padding(text[m.end:])
		if _, isHarmless := cutSuffixFold(name, harmlessEntries...); isHarmless || m.end-m.start < shortest || isAt(text, m.end, urlSafe|dot) {
			continue
		}
		if isSecretEntry(text[m.start:m.end]) {
			x.add(k, text, m)
		}
	}
}

// isSecretEntry leaves a PEM file to be read as a blob. Hexadecimal digits alone are some annotation's checksum.
func isSecretEntry(value []byte) bool {
	if text := wholeText(nil, value); text != nil {
		return !hasPrefix(text, "-----BEGIN") && (len(text) > longRun || !isPlaceholder(text))
	}
	return isIssued(value) && span(value, hexadecimal) < len(value)
}
