package guard

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	b64 "encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"

	"github.com/edge-governance/edge/internal/usage"
)

const (
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base62   = capitals + "abcdefghijklmnopqrstuvwxyz0123456789"
	hexits   = "0123456789abcdef"
)

// sample is a secret, made when the test runs so that the repository holds none, and the text around it.
type sample struct{ kind, lead, secret string }

func samples(seed uint64) []sample {
	source := rand.New(rand.NewPCG(seed, 1))
	random := func(alphabet string, length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = alphabet[source.IntN(len(alphabet))]
		}
		return string(text)
	}
	const url, standard = base62 + "-_", base62 + "+/"
	return []sample{
		{"GitHub token", "", "ghp_" + random(base62, 36)},
		{"GitHub token", "", "github_pat_" + random(base62, 22) + "_" + random(base62, 59)},
		{"AWS access key", "", "AKIA" + random(capitals+"234567", 16)},
		{"AWS secret key", "AWS_SECRET_ACCESS_KEY=", random(standard, 40)},
		{"AWS secret key", `"SecretAccessKey": "`, "/+" + random(standard, 38)},
		{"Google API key", "", "AIzaSy" + random(url, 33)},
		{"Google OAuth client secret", "", "GOCSPX-" + random(url, 28)},
		{"Google access token", "", "ya29.a0" + random(url, 200)},
		{"Azure account key", "AccountName=a;AccountKey=", random(standard, 86)},
		{"DigitalOcean token", "", "dop_v1_" + random(hexits, 64)},
		{"GitLab token", "", "glpat-" + random(url, 20)},
		{"Anthropic key", "", "sk-ant-api03-" + random(url, 93) + "AA"},
		{"OpenAI key", "", "sk-proj-" + random(url, 156)},
		{"OpenAI key", "", "sk-" + random(base62, 48)},
		{"OpenRouter key", "", "sk-or-v1-" + random(hexits, 64)},
		{"Groq key", "", "gsk_" + random(base62, 52)},
		{"xAI key", "", "xai-" + random(base62, 80)},
		{"Hugging Face token", "", "hf_" + random(base62[:52], 34)},
		{"Slack token", "", "xoxb-" + random(hexits[:10], 12) + "-" + random(hexits[:10], 13) + "-" + random(base62, 24)},
		{"Slack token", "", "xoxp-" + strings.Repeat(random(hexits[:10], 12)+"-", 3) + random(hexits, 32)},
		{"Stripe live key", "", "sk_live_" + random(base62, 99)},
		{"SendGrid key", "", "SG." + random(url, 22) + "." + random(url, 43)},
		{"npm token", "", "npm_" + random(base62, 36)},
		{"PyPI token", "", "pypi-" + "AgEIcHlwaS5vcmc" + random(url, 150)},
		{"Docker Hub token", "", "dckr_pat_" + random(url, 27)},
		{"Vault token", "", "hvs." + random(url, 95)},
		{"Vault token", "", "hvs." + random(base62, 24)},
		{"Vault token", "", "hvb." + random(url, 180)},
		{"GitHub token", "", "ghs_" + random(hexits[:10], 6) + "_eyJ" + random(url, 33) + "." + random(url, 380) + "." + random(url, 86)},
		{"GitLab token", "", "glrt-" + random(url, 20)},
		{"Google API key", "", "AQ." + "Ab8RN6" + random(url, 44)},
		{"Bedrock API key", "", "ABSK" + random(standard, 128)},
		{"Bedrock API key", "", "bedrock-api-key-" + b64.StdEncoding.EncodeToString([]byte("bedrock.amazonaws.com")) + random(standard, 2400)},
		{"Perplexity key", "", "pplx-" + random(base62, 48)},
		{"xAI key", "", "xai-token-" + random(base62, 80)},
		{"Slack token", "", "xapp-1-A" + random(capitals, 10) + "-" + random(hexits[:10], 13) + "-" + random(hexits, 64)},
		{"Slack token", "", "xoxe-1-" + random(base62, 147)},
		{"AWS session token", "", "IQoJb3JpZ2lu" + random(standard, 700)},
		{"signed JWT", "", jwt(`{"alg":"HS256","typ":"JWT"}`, `{"sub":"dev1"}`, random(url, 43))},
		{"signed JWT", "", jwt(`{"kid": "k", "alg": "RS256"}`, `{"exp":1}`, random(url, 342))},
		{"age secret key", "", "AGE-SECRET-KEY-1" + random("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", 58)},
	}
}

func jwt(header, claims, signature string) string {
	return b64.RawURLEncoding.EncodeToString([]byte(header)) + "." + b64.RawURLEncoding.EncodeToString([]byte(claims)) + "." + signature
}

func scanner(t testing.TB, rules Rules) *Scanner {
	t.Helper()
	s, err := New(rules)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// find gives what the call would be refused for.
func (s *Scanner) find(body []byte, userAllows func(usage.FindingClass, string) bool) []usage.Finding {
	if result := s.Scan(Call{Body: body, UserAllows: userAllows}); result.Refusal != "" {
		return result.Findings
	}
	return nil
}

func blocked(kind, fingerprint string) []usage.Finding {
	return []usage.Finding{{Class: usage.Secret, Action: usage.Blocked, Kind: kind, Place: "messages[1].content", Fingerprint: fingerprint}}
}

// everything is the rules with every kind switched on.
func everything(mode Mode) Rules {
	return Rules{Secrets: mode, Personal: mode, PersonalKinds: []string{"card", "iban", "national_id", "email", "phone"}}
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func allEscaped(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		fmt.Fprintf(&escaped, `\u%04X`, r)
	}
	return `"` + escaped.String() + `"`
}

func turn(content string) []byte {
	return []byte(`{"model":"m","messages":[{"content":"hi"},{"role":"user","content":` + content + `}]}`)
}

func TestFindsEachKindHoweverItIsWritten(t *testing.T) {
	s := scanner(t, Rules{})
	for i, sample := range samples(1) {
		text := sample.lead + sample.secret
		want := blocked(sample.kind, fingerprint([]byte(sample.secret)))
		for _, content := range []string{
			quoted(text),
			quoted(strings.Repeat(" ", i) + "Use " + text + ". Then " + text),
			quoted("a\n" + text + "\nb"),
			quoted("<" + text + ">"),
			quoted("x\n-" + text),
			quoted(quoted("a\n" + text + "\n")),
			strings.NewReplacer("/", `\/`, "=", `\u003d`, "+", `\u002B`).Replace(quoted(text)),
			allEscaped(text),
		} {
			if got := s.find(turn(content), nil); !slices.Equal(got, want) {
				t.Errorf("%s gave %v, want %v", content, got, want)
			}
		}
		if got := s.find([]byte(text), nil); len(got) != 1 || got[0].Place != wholeBody {
			t.Errorf("%s as plain text gave %v", sample.kind, got)
		}
	}
}

func TestRandomSecretsAreRarelyTakenForPlaceholders(t *testing.T) {
	s, missed, total := scanner(t, Rules{}), 0, 0
	for seed := range uint64(2000) {
		for _, sample := range samples(seed) {
			if total++; s.find([]byte(quoted(sample.lead+sample.secret)), nil) == nil {
				missed++
			}
		}
	}
	if t.Logf("missed %d of %d", missed, total); missed*5000 > total {
		t.Error("more than one in 5,000")
	}
}

func TestFindsPrivateKeysAsToolsShowThem(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1) // making a key takes no other source
	rsaKey, _ := rsa.GenerateKey(nil, 2048)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P256(), nil)
	s, seen := scanner(t, Rules{}), map[string]bool{}
	for _, key := range []any{rsaKey, ecKey, ed25519.NewKeyFromSeed([]byte(base62[:32]))} {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			t.Fatal(err)
		}
		text := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
		want := s.find(turn(quoted(text)), nil)
		if len(want) != 1 || want[0].Kind != "private key" || seen[want[0].Fingerprint] {
			t.Fatalf("%T gave %v", key, want)
		}
		seen[want[0].Fingerprint] = true
		for _, lineBreak := range []string{"\r\n", "\n    12\t", "\n12→", "\n+", "\n-", `\n`, "\\n\" +\n\t\"", "\nconfig/tls/server.key:3:"} {
			if got := s.find(turn(quoted(strings.ReplaceAll(text, "\n", lineBreak))), nil); !slices.Equal(got, want) {
				t.Errorf("%T with %q gave %v, want %v", key, lineBreak, got, want)
			}
		}
	}
}

func TestPassesExamplesPlaceholdersAndData(t *testing.T) {
	image := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	begin := "-----BEGIN RSA " + "PRIVATE KEY-----"
	s := scanner(t, Rules{})
	for _, text := range []string{
		"AKIA" + "IOSFODNN7EXAMPLE",
		"aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY",
		"ghp_" + "16C7e42F292c6912E7710c838347Ae178B4a",
		"ghp_" + strings.Repeat("x", 36),
		"ghp_" + base62[10:46],
		"sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc",
		"sk-ant-api03-" + strings.Repeat("Put-your-key-here-", 5),
		"https://bucket.example/a?X-Amz-Credential=" + samples(1)[2].secret + "%2F2030",
		"postgres://user:password@db:5432/app postgres://postgres:postgres@localhost redis://:${REDIS_PASSWORD}@cache",
		"mongodb+srv://<user>:<password>@cluster0 mysql://root:$DB_PASS@db amqp://%s:%s@%s https://u:****@host ftp://me:my_password1@host",
		"http://localhost:3000/@vite/client ssh://git@host:22/a https://[::1]:80/a@b docker://registry:5000/app@sha256:ab https://a.b/c:d@e",
		"jdbc:mysql://db/app?user=a&password=secret connect(host=host, password=read_it(file)) user:pass@tcp(db:3306)/app",
		jwt(`{"alg":"none"}`, `{"sub":"dev1"}`, "") + " " + jwt(`{"alg":"HS256"}`, `{"sub":"dev1"}`, "signature"),
		jwt(`{"alg":"HS256"}`, `{"iss":"supabase","ref":"app","role":"anon"}`, samples(1)[11].secret[20:63]),
		"disk-" + samples(1)[13].secret[3:],
		"secret_access_key = os.environ.get('AWS_SECRET_ACCESS_KEY')",
		"npm_config_registry hf_hub_download ASIAPACIFICREGIONALHEADQUARTERS",
		begin + "\nMIIEow...\n-----END RSA PRIVATE KEY-----",
		`if strings.HasPrefix(text, "` + begin + `") { return parsePKCS1PrivateKeyFromPEMEncodedBlockOrFail(text) }`,
		b64.StdEncoding.EncodeToString(image),
		b64.URLEncoding.EncodeToString(image),
	} {
		if got := s.find(turn(quoted(text)), nil); got != nil {
			t.Errorf("%.100s gave %v", text, got)
		}
	}
}

func TestPolicyPatterns(t *testing.T) {
	for regex, secret := range map[string]string{
		`bld_\d{12}`:            "bld_" + "204918273645",
		`(?i)project\s+falcon`:  "Project\nFALCON",
		`\b\d{3}-\d{2}-\d{4}\b`: "078-05-1120",
		`pin="(é|ü)<\d+`:        `pin="é<12`,
		`(alpha)?(beta|gamma)9`: "gamma9",
	} {
		s := scanner(t, Rules{Patterns: []Pattern{{"ours", regex}}})
		want := blocked("ours", fingerprint([]byte(secret)))
		for _, content := range []string{quoted("a\n" + secret), allEscaped(secret)} {
			if got := s.find(turn(content), nil); !slices.Equal(got, want) {
				t.Errorf("%s in %s gave %v", regex, content, got)
			}
		}
		if got := s.find(turn(quoted("bld_1 project pin gamma")), nil); got != nil {
			t.Errorf("%s gave %v", regex, got)
		}
	}
}

func TestAllowingAndRefusing(t *testing.T) {
	first, second := samples(1)[0].secret, samples(2)[0].secret
	body := []byte(`{"input":[{"customer-name":{"` + first + `":"` + second + `"}}]}`)
	s := scanner(t, Rules{})
	found := s.find(body, nil)
	if len(found) != 2 || found[1].Place != "input[0].*.*" || CheckFingerprint(found[0].Fingerprint) != nil {
		t.Fatalf("got %v", found)
	}
	message := s.Scan(Call{Body: body}).Refusal
	if !strings.Contains(message, "`edge guard allow "+found[0].Fingerprint+" "+found[1].Fingerprint+"`") || strings.Contains(message, "ghp_") {
		t.Error(message)
	}
	allowsSecond := func(_ usage.FindingClass, fingerprint string) bool { return fingerprint == found[1].Fingerprint }
	if got := s.find(body, allowsSecond); !slices.Equal(got, found[:1]) {
		t.Errorf("allowed by the user: got %v", got)
	}
	strict := scanner(t, Rules{Allow: []string{found[0].Fingerprint}, UserOverrides: new(false)})
	got := strict.find(body, allowsSecond)
	if message := strict.Scan(Call{Body: body, UserAllows: allowsSecond}).Refusal; !slices.Equal(got, found[1:]) || strings.Contains(message, "edge guard") || !strings.Contains(message, "guard.allow") {
		t.Errorf("without overrides: got %v, %s", got, message)
	}
	if got := scanner(t, Rules{Secrets: Off}).find(body, nil); got != nil {
		t.Errorf("switched off: got %v", got)
	}
}

func TestAllowedSecretsDoNotHideALaterOne(t *testing.T) {
	var text string
	for _, sample := range samples(1) {
		text += sample.lead + sample.secret + "\n"
	}
	s, allowed := scanner(t, Rules{}), map[string]bool{}
	for range len(samples(1))/maxBlocked + 1 {
		for _, finding := range s.find(turn(quoted(text)), func(_ usage.FindingClass, fingerprint string) bool { return allowed[fingerprint] }) {
			allowed[finding.Fingerprint] = true
		}
	}
	if len(allowed) != len(samples(1)) {
		t.Errorf("found %d of %d", len(allowed), len(samples(1)))
	}
}
