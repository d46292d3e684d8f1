package guard

import (
	"bytes"
	"slices"
	"strings"
)

// kind is one form of secret or personal data: fixed text, and a way to read the value that goes with it.
type kind struct {
	name    string
	prefix  string
	anyCase bool
	// shape follows the prefix, if there is one. It lists the bytes that may stand at each place.
	shape []string
	// behind, unless empty, lists the bytes that may stand before the shape.
	behind  string
	read    reader
	mayHold gate // may be nil

	wrapping wrapping
	personal bool
	// guessable values are short or chosen by people.
	guessable bool
	// vagueness, unless zero, makes a kind give way to a less vague one in the same text: a password may be a JWT,
	// and a JWT part of a GitHub token.
	vagueness vagueness
	// unmarked values are known only by the text around them.
	unmarked bool
}

type vagueness int

const (
	inToken vagueness = iota + 1
	inURL
	byName
	byPlace
	byDigits
)

// reader looks for the value that goes with the prefix at text[start:end]. The text is decoded, but may itself be JSON,
// so it takes \n, \t and \" for what they mean. Whether it finds a value may depend only on the text within reachBehind
// and reachAhead, and on the rest of a word that is longer than that.
type reader func(text []byte, start, end int) match

// match is text[start:end], or nothing if end is zero. At four words it stays in registers, which most readers' time
// would otherwise go on.
type match struct {
	start, end int
	// public marks a value that is made to be published.
	public bool
	detail *detail // may be nil
}

type detail struct {
	// value, unless nil, is what the fingerprint is taken of in place of the matched text.
	value []byte
	// name, unless empty, is more exact than the kind's.
	name string
}

func (m match) found() bool { return m.end > 0 }

// builtIn holds only forms that can be told from ordinary text, since a false alarm gets in the way of someone's work.
func builtIn() []kind {
	var kinds []kind
	add := func(name, prefixes string, read reader) {
		for prefix := range strings.FieldsSeq(prefixes) {
			kinds = append(kinds, kind{name: name, prefix: prefix, read: read})
		}
	}
	add("AWS access key", "AKIA ASIA", readAWSKeyID)
	add("AWS session token", "IQoJb3JpZ2lu FwoGZXIvYXdz", token{base64, 100, 4 * longest}.read)
	add("Bedrock API key", "ABSK", token{base64, 109, 269}.read)
	add("Bedrock API key", "bedrock-api-key-YmVk", token{base64, 100, 4 * longest}.read)
	add("Google API key", "AIzaSy", readGoogleKey)
	add("Google API key", "AQ.Ab8", token{urlSafe, 47, 120}.read)
	add("Google OAuth client secret", "GOCSPX-", token{urlSafe, 28, 28}.read)
	add("Google access token", "ya29.", token{urlSafe | dot, 80, longest}.read)
	add("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", token{hexadecimal, 64, 64}.read)
	add("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", token{alphanumeric, 36, 251}.read)
	add("GitHub token", "ghs_", token{urlSafe | dot, 252, longest}.read) // an app's ID and a JWT
	add("GitHub token", "github_pat_", token{urlSafe, 82, 82}.read)
	add("GitLab token", "glpat- gldt- glrt-", token{urlSafe, 20, 310}.read)
	add("Anthropic key", "sk-ant-", token{urlSafe, 80, 300}.read)
	add("OpenAI key", "sk-proj- sk-svcacct- sk-admin-", token{urlSafe, 48, 300}.read)
	add("OpenAI key", "sk-", token{alphanumeric, 48, 48}.read)
	add("OpenRouter key", "sk-or-v1-", token{hexadecimal, 64, 64}.read)
	add("Groq key", "gsk_", token{alphanumeric, 52, 52}.read)
	add("xAI key", "xai- xai-token-", token{alphanumeric, 80, 80}.read)
	add("Perplexity key", "pplx-", token{alphanumeric, 48, 48}.read)
	add("Hugging Face token", "hf_", token{alphanumeric, 34, 34}.read)
	add("Slack token", "xoxb- xoxp- xoxe- xapp-", token{urlSafe, 45, 200}.read)
	add("Slack token", "xoxp-", token{hexadecimal | dashes, 60, 200}.read)
	add("Stripe live key", "sk_live_ rk_live_", token{alphanumeric, 24, 250}.read)
	add("SendGrid key", "SG.", token{urlSafe | dot, 66, 66}.read)
	add("npm token", "npm_", token{alphanumeric, 36, 36}.read)
	add("PyPI token", "pypi-AgEIcHlwaS5vcmc", token{urlSafe, 50, longest}.read)
	add("Docker Hub token", "dckr_pat_", token{urlSafe, 27, 27}.read)
	add("Vault token", "hvs. hvb.", token{urlSafe, 90, longest}.read)
	add("Vault token", "hvs.", token{alphanumeric, 24, 24}.read)
	add("age secret key", "AGE-SECRET-KEY-1", token{upper | digit, 58, 58}.read)
	awsSecret := token{base64, 40, 40}.readAssigned
	return append(slices.Concat(kinds, webhookKinds(), namedKinds(), encodedKinds()),
		kind{name: "AWS secret key", prefix: "secret_access_key", anyCase: true, read: awsSecret, unmarked: true},
		kind{name: "AWS secret key", prefix: "ecretAccessKey", read: awsSecret, unmarked: true},
		kind{name: "AWS secret key", prefix: "AKIA", read: readAWSSecretNearID, unmarked: true},
		kind{name: "AWS secret key", prefix: "ASIA", read: readAWSSecretNearID, unmarked: true},
		kind{name: "Azure account key", prefix: "AccountKey", read: token{base64, 86, 86}.readAssigned, unmarked: true},
		kind{name: "private key", prefix: privateKeyLabel, read: readPrivateKey},
		kind{name: "private key", prefix: formKeyLabel, read: readPrivateKey},
		kind{name: signedJWT, prefix: "eyJ", read: readJWT, mayHold: isOutsideData, vagueness: inToken},
		password("://", readURLPassword, mayHoldLogin),
		password("@tcp(", readDSNPassword, nil),
		password("password=", readPasswordParameter, nil),
		password("pwd=", readPasswordParameter, nil),
	)
}

// anchor gives what to sieve for, and its offset from the kind's start.
func (k *kind) anchor() (found anchor, offset int) {
	if k.behind != "" {
		found[0] = k.behind
		copy(found[1:], k.shape)
		return found, -1
	}
	var shape []string
	for i := range len(k.prefix) {
		allowed := k.prefix[i : i+1]
		if k.anyCase && isAt([]byte(allowed), 0, letter) {
			allowed = strings.ToLower(allowed) + strings.ToUpper(allowed)
		}
		shape = append(shape, allowed)
	}
	return rarest(append(shape, k.shape...))
}

func (k *kind) fingerprint(name string, value []byte) string {
	if k.guessable {
		return blurredFingerprint(name, value)
	}
	return fingerprint(value)
}

func (k *kind) startsAt(text []byte, start int) bool {
	if start < 0 || start+max(len(k.prefix), 1) > len(text) {
		return false
	}
	found := text[start : start+len(k.prefix)]
	return k.prefix == "" || string(found) == k.prefix || k.anyCase && bytes.EqualFold(found, []byte(k.prefix))
}
