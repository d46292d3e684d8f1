package guard

import "bytes"

// setting is a name that is given a value.
type setting struct {
	written
	name []byte
	// isLiteral is set where a bare value cannot be an expression: in a variable of the environment, or an option.
	isLiteral bool
}

func isVariable(name []byte) bool { return span(name, upper|digit|dashes) == len(name) }

// read takes the value of the name that ends at an offset. It knows name=value, "name": "value", <name>value,
// --name value, and a name with a value: under it.
func (s *setting) read(text []byte, at int) bool {
	l, ends := lexer{text, at}, ""
	isQuoted := l.take(quotes) != 0
	l.take("]")
	isSpaced := l.skip(blanks)
	separator := l.take("=:>")
	if separator == 0 && !isSpaced && !isQuoted && isAt(text, at, urlSafe) {
		return false
	}
	s.name = lastWord(text[:at])
	before, isGiven := text[:at-len(s.name)], true
	switch {
	case hasSuffix(before, "${"): // only a default is a value
		ends, s.isLiteral, isGiven = "}", true, l.take("-=") != 0
	case separator == '>':
		ends, isGiven = "<", !isSpaced && !isQuoted && !hasSuffix(before, "/")
	case separator == ':' && hasSuffix(before, "/"): // a path, a package or an annotation
		return false
	case separator == '=' && !isSpaced && !isQuoted && (isVariable(s.name) || hasSuffix(before, "--")):
		s.isLiteral, s.mayBePhrase = true, true
	case separator != 0:
		isGiven = l.toAssignedValue(separator)
	case l.toValueMember():
	case isQuoted:
		isGiven = l.take(",") != 0 && containsFold(tail(before, 12), "define(", "env(")
		l.skip(blanks)
	default:
		isGiven = isSpaced && takesValueAfterSpace(before, s.name, byteAt(text, l.at))
	}
	if !isGiven {
		return false
	}
	l.value(&s.written, ends)
	s.takeInReplacement(&l)
	return s.length > 0
}

// takeInReplacement makes one value of the "old" -> "new" in a Terraform plan.
func (s *setting) takeInReplacement(l *lexer) {
	if s.quote != '"' || l.take(`"`) == 0 || l.take(" ") == 0 || l.take("-") == 0 || l.take(">") == 0 || l.take(" ") == 0 {
		return
	}
	var next written
	if l.value(&next, ""); next.quote == '"' && next.length > 0 {
		s.end = next.match(l.text).end
	}
}

// toAssignedValue passes what may stand between a separator and its value.
func (l *lexer) toAssignedValue(separator byte) bool {
	if l.take("=>") == '=' && separator == '=' { // a comparison
		return false
	}
	l.skip(blanks)
	for _, typed := range [...]string{"string = ", "str = "} {
		if hasPrefix(l.text[l.at:], typed) {
			l.at += len(typed)
		}
	}
	switch l.take("{|>") {
	case '{':
		return l.toOutputsValue()
	case '|', '>': // a block in YAML
		l.skip("-\r")
		return l.take("\n") != 0 && l.skip(blanks)
	}
	return true
}

// toValueMember passes the value: that follows a name, perhaps on the next line of a listing or a diff.
func (l *lexer) toValueMember() bool {
	ahead := *l
	if ahead.skip(blanks + "\r\n,+-\"" + digits); !hasPrefix(ahead.text[ahead.at:], "value") {
		return false
	}
	ahead.at += len("value")
	if ahead.skip(blanks + `"`); ahead.take("=:") == 0 {
		return false
	}
	ahead.skip(blanks)
	*l = ahead
	return true
}

// toOutputsValue passes to the value in an object that Terraform writes for an output.
func (l *lexer) toOutputsValue() bool {
	members, _, found := bytes.Cut(head(l.text[l.at:], 160), []byte("value"))
	l.at += len(members)
	return found && bytes.IndexByte(members, '}') < 0 && l.toValueMember()
}

// takesValueAfterSpace knows options, a Dockerfile's ENV, a header's scheme, SQL and .netrc.
func takesValueAfterSpace(before, name []byte, next byte) bool {
	isSQL := next == '\'' && (string(name) == "PASSWORD" || indexFold(name, "by") == 0 || hasSuffix(before, "with "))
	return isSQL || hasSuffix(before, "--") || hasSuffix(before, "ENV ") || hasSuffix(before, "uthorization: ") ||
		string(name) == "password" && bytes.Contains(tail(before, 160), []byte("machine ")) && bytes.Contains(tail(before, 80), []byte("login "))
}
