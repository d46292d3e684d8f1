package guard

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/edge-governance/edge/internal/usage"
)

// Result is what the rules make of a call. The zero Result sends it as it is.
type Result struct {
	// Findings are distinct, and no more than a record holds. For a call that is refused they are only its causes.
	Findings []usage.Finding
	// Refusal, unless empty, is why the call is not to be sent.
	Refusal string
	// Body, unless nil, is to be sent in place of the call's own.
	Body []byte
}

// maxBlocked keeps a refusal short enough to read.
const maxBlocked = 10

func (s *Scanner) decide(call Call, x *search) Result {
	finds := slices.DeleteFunc(x.finds, func(f find) bool { return s.allowed[f.Fingerprint] })
	actions := map[string]usage.FindingAction{}
	for i := range finds {
		f := &finds[i]
		if actions[f.Fingerprint] == "" {
			actions[f.Fingerprint] = s.actionFor(&f.Finding, call.UserAllows)
		}
		f.Action = actions[f.Fingerprint]
	}
	if x.isJSON {
		finds = x.withEchoes(finds)
		walk(call.Body, finds, false)
	}
	// A provider is meant to sign in to a remote tool with a JWT or that tool's own token, which change too often to be allowed.
	finds = slices.DeleteFunc(finds, func(f find) bool {
		return f.standing == inSetting || f.standing == inToolsSignIn && (f.Kind == signedJWT || f.Kind == encodedLogin || f.vagueness == byName)
	})
	obstacle, signed := "", call.Signed != nil && call.Signed()
	for i := range finds {
		if f := &finds[i]; f.Action == usage.Redacted {
			if reason := obstacleTo(f, signed, call.Upload != nil && call.Upload.IsPart); reason != "" {
				f.Action, obstacle = usage.Blocked, reason
			}
		}
	}
	blocked := findingsOf(finds, usage.Blocked)
	if x.tally.hopeless && len(blocked) == 0 {
		return Result{Refusal: tooMany}
	}
	if len(blocked) > 0 {
		blocked = blocked[:min(len(blocked), maxBlocked)]
		return Result{Findings: blocked, Refusal: s.refusal(blocked, obstacle)}
	}
	edited := redact(call.Body, finds)
	if edited != nil && call.Upload != nil {
		edited = withPartLengths(edited, call.Body, call.Upload.ContentType)
	}
	return Result{Findings: newest(findingsOf(finds, usage.Redacted, usage.Warned, usage.Overridden)), Body: edited}
}

func (s *Scanner) actionFor(f *usage.Finding, userAllows func(usage.FindingClass, string) bool) usage.FindingAction {
	switch mode := s.rules.ModeFor(f.Class); {
	case mode == Warn:
		return usage.Warned
	case userAllows != nil && s.rules.UsersMayAllow() && userAllows(f.Class, f.Fingerprint):
		return usage.Overridden
	case mode == Redact:
		return usage.Redacted
	}
	return usage.Blocked
}

// obstacleTo says why a marker cannot take a find's place, if so.
func obstacleTo(f *find, signed, isPart bool) string {
	switch {
	case signed:
		return "the request is signed"
	case isPart:
		return "the provider expects a file of that size"
	case f.standing == unparsed:
		return "the body is not JSON"
	case f.standing == inThinking:
		return "the provider has signed that thinking block"
	case f.standing == inToolsSignIn:
		return "the provider needs it to call a tool"
	}
	return ""
}

// withEchoes adds the other places where a withheld password or key stands with nothing to mark it, as in the line
// below its URL. Earlier strings are left alone: they have been sent, and changing them would spoil the prompt cache.
func (x *search) withEchoes(finds []find) []find {
	const shortest, maxValues = 8, 64
	seen := map[string]bool{}
	for _, f := range finds {
		value := []byte(f.unmarked)
		isWord := span(value, lower|dashes) == len(value)
		if f.Action != usage.Redacted || len(value) < shortest || isWord || seen[f.unmarked] || len(seen) == maxValues {
			continue
		}
		seen[f.unmarked] = true
		for at := x.stringStart(0, f.start); !x.tally.hopeless; at = f.end {
			next := bytes.Index(x.body[at:], value)
			if next < 0 {
				break
			}
			f.start, f.end, f.within = at+next, at+next+len(value), nil
			if !isEscaped(x.body, f.start) && startsWord(x.body[:f.start]) && !isAt(x.body, f.end, alphanumeric) && x.count(f.Class) {
				finds = append(finds, f)
			}
		}
	}
	slices.SortStableFunc(finds, byPosition)
	return finds
}

// findingsOf lists each value with one of the actions once, at its first place.
func findingsOf(finds []find, actions ...usage.FindingAction) (list []usage.Finding) {
	seen := map[string]bool{}
	for _, f := range finds {
		if slices.Contains(actions, f.Action) && !seen[f.Fingerprint] {
			list, seen[f.Fingerprint] = append(list, f.Finding), true
		}
	}
	return list
}

// newest cuts a list to a record's size. Earlier turns have reported its start, and secrets matter most.
func newest(list []usage.Finding) []usage.Finding {
	if len(list) <= usage.MaxFindings {
		return list
	}
	slices.SortStableFunc(list, func(a, b usage.Finding) int { return strings.Compare(string(a.Class), string(b.Class)) })
	return list[len(list)-usage.MaxFindings:]
}

// redact gives a copy of the body with markers in it, or nil if it needs none. No other byte changes.
func redact(body []byte, finds []find) (edited []byte) {
	done := 0
	for i := range finds {
		f := &finds[i]
		if f.Action != usage.Redacted || f.end <= done {
			continue
		}
		if edited == nil {
			edited = make([]byte, 0, len(body)+256*len(finds))
		}
		marker := f.marker()
		if f.within != nil {
			marker = redactAttachment(finds[i:])
		} else if f.standing == inNumber {
			marker = `"` + marker + `"`
		}
		edited, done = append(append(edited, body[done:max(done, f.start)]...), marker...), f.end
	}
	if edited == nil {
		return nil
	}
	return append(edited, body[done:]...)
}

// marker depends on the value alone, so that a provider's prompt cache holds from turn to turn. It needs no escaping at
// any depth of JSON. It leaves out a fingerprint that would help the provider to guess the value.
func (f *find) marker() string {
	what := strings.Map(func(r rune) rune {
		if r == '"' || r == '\\' || !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, f.Kind)
	if isCustom := f.kind.read == nil; !isCustom && !f.kind.guessable {
		what += " " + f.Fingerprint
	}
	return "[Edge withheld: " + what + ". The real value is still in place. Never write this marker into a file; edit around it.]"
}
