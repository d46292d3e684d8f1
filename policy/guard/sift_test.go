package guard

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

// seeds hold a value of each sort that has a reader of its own.
func seeds() (texts []string) {
	for _, sample := range samples(1) {
		texts = append(texts, "a\n"+sample.lead+sample.secret,
			url.QueryEscape(sample.lead)+sample.secret[:2]+"\x1b[m\x1b[K"+url.QueryEscape(sample.secret[2:]))
	}
	for _, form := range []string{
		"DB_PASSWORD=¦CHOSEN¦", `{"apiKey": "¦KEY¦"}`, "- name: A_TOKEN\n  value: ¦HEX¦", "mysql -p¦PW¦", "curl -u a:¦PW¦", "<password>¦PW¦</password>",
		`Server=db;Password="¦PW¦"`, "Bearer ¦KEY¦", "hooks.slack.com/services/¦KEY¦", "Basic " + encoded("dev1:Zk3vq9Lw"),
		"kind: Secret\na: " + encoded("purple monkey"), "data:;base64," + encoded("a="+samples(1)[0].secret), encoded(`{"a":"` + samples(1)[0].secret),
		`{"bytes":"` + encoded("a="+samples(1)[0].secret) + `"}`, "password>'¦PW¦\x1b", "token: str = ¦KEY¦", "${A_PASS:-¦PW¦}", `smb://corp\nick:¦PW¦@files`,
		"machine a login b password ¦PW¦", "a:¦PW¦@tcp(db)", "Server=db;" + strings.Repeat("a=b;", 60) + "Pwd=purplemonkey;", "curl " + strings.Repeat("-s ", 90) + "-u a:¦PW¦",
		"bld_123456789012 \\u00 amqp://app:Zk3%2Fq9@mq?password=Hq7 &#x2F;", "+44 20 7946 0958", "dev1@example.com", "219-09-9999", "ssn: 219099999",
		"号4539148803436467", "<a>DE89370400440532013000", "_KEY=`omWvisLI/WvisLIb7Wpf", "secret_access_key\f" + samples(1)[3].secret,
		"A^[" + samples(1)[2].secret[1:], "AK[K" + samples(1)[2].secret[2:],
	} {
		texts = append(texts, unmarked(form))
	}
	return texts
}

// passes are a scanner as it is, and one that examines every string.
type passes struct{ quick, full *Scanner }

func newPasses(t testing.TB) passes {
	rules := everything(Redact)
	rules.Patterns = []Pattern{{"ours", `bld_\d{12}`}}
	p := passes{scanner(t, rules), scanner(t, rules)}
	p.full.examineAll = true
	return p
}

// compare checks that sifting changes no result, however a text is written, and that an edit leaves JSON.
func (p passes) compare(t *testing.T, text string) {
	t.Helper()
	text = string(bytes.Map(func(r rune) rune { return min(r, 0xfffd) }, []byte(text)))
	name, value, _ := strings.Cut(text, "=")
	for _, content := range []string{
		quoted(text), allEscaped(text), quoted(quoted(text)), withoutHTMLEscapes(quoted(text)), "{" + quoted(name) + ":" + quoted(value) + "}",
	} {
		got, want := p.quick.Scan(Call{Body: turn(content)}), p.full.Scan(Call{Body: turn(content)})
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("found %v, want %v, in %s", got.Findings, want.Findings, content)
		}
		if want.Body != nil && !json.Valid(want.Body) {
			t.Fatalf("edited to %s", want.Body)
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, text := range seeds() {
		f.Add(text)
	}
	p := newPasses(f)
	f.Fuzz(func(t *testing.T, text string) {
		p.quick.Scan(Call{Body: []byte(text)})
		p.quick.Scan(Call{Body: []byte(text), Upload: &Upload{ContentType: "multipart/form-data; boundary=b"}})
		p.compare(t, text)
	})
}

// The fuzzer's texts are seldom longer than a reader's reach.
func TestSiftingMissesNothingInALongText(t *testing.T) {
	p, texts, source := newPasses(t), seeds(), rand.New(rand.NewPCG(1, 1))
	fillers := []string{
		"\x00", "\u200b", "\x1b[32m", "\x1b(B\x1b[m", "[0m", `\x1b[m`, "\x1b]8;;file:///" + strings.Repeat("a b/", 90) + "\a", "\\\n  ",
		" ", "\u00a0", "\n", "word ", "%20", "&amp;", "<", `"`, `\`, "a", "token ", "\x1b[32m+ a\x1b[m\n",
	}
	filler := func() string {
		one := fillers[source.IntN(len(fillers))]
		return strings.Repeat(one, 1+source.IntN(1<<source.IntN(12))/len(one))
	}
	for range 500 {
		text := texts[source.IntN(len(texts))]
		for range source.IntN(3) {
			at := source.IntN(min(len(text), 40))
			text = text[:at] + filler() + text[at:]
		}
		p.compare(t, filler()+filler()+text+filler()+filler())
	}
}

func TestAKeyIsFoundAcrossAnyRunOfColours(t *testing.T) {
	s, token := scanner(t, Rules{Secrets: Redact}), samples(1)[0].secret
	for codes := 1; codes < 1<<15; codes *= 3 {
		wantRedacted(t, s, "«"+token[:2]+strings.Repeat("\x1b[m", codes)+token[2:]+"»")
	}
}

func TestAnEscapeBesideAValueHidesNothing(t *testing.T) {
	s := scanner(t, everything(Redact))
	for _, form := range []string{
		"password>'¦PW¦\x1b", `DB_PASSWORD='«k7R",q2vLx9Tz»`, `DB_PASSWORD='«k7Rq2v"}Lx9Tz»`, `{"log":"API_KEY='¦KEY¦"}`,
		"ssn:\x1b«219099999»", "Bearer\u00a0«q" + samples(4)[0].secret[4:] + "»", "mysql " + strings.Repeat("\x00", 2000) + "-p¦PW¦",
	} {
		wantRedacted(t, s, withValues(form))
	}
	token := samples(1)[0].secret
	for _, body := range []string{`{"input":"\u53f74539148803436467"}`, strings.Join(strings.Split(token, ""), "\x00")} {
		if s.Scan(Call{Body: []byte(body)}).Findings == nil {
			t.Errorf("nothing was found in %q", body)
		}
	}
}
