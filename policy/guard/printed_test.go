package guard

import (
	"bytes"
	"strings"
	"testing"
)

func TestConnectionStringsLoseOnlyTheirPassword(t *testing.T) {
	const password = "k7Rq" + "2vLx9Tz"
	s := scanner(t, Rules{Secrets: Redact})
	for _, form := range []string{
		`connectionString="Password=@@;Persist Security Info=True;User ID=sa;Initial Catalog=shop;Data Source=db"`,
		"User ID=app;Password=@@;Host=db;Port=5432",
		"Server=db;User Id=sa;Password='@@';Encrypt=true",
		"primary_conninfo = host=db dbname=shop password='@@' sslmode=require",
		`HTTPS_PROXY=http://CORP\dev1:@@@proxy:8080`,
		`mssql://CORP\tester:@@@db/shop`,
		`{"url": "mssql://CORP\\ro:@@@db/shop"}`,
		`smb://corp\dev1:@@@files/share`,
		`smb://corp\nick:@@@files/share`, `http://corp\robin:@@@proxy:8080`, `{"url": "mssql://Corp\\t.lee:@@@db/shop"}`,
		"REDIS_URL=rediss://:@@@cache:6380/0",
		"origin\thttps://dev1:@@@git.example.com/team/app.git (fetch)",
		"mongodb://app:@@@one:27017,two:27017/shop?replicaSet=rs0",
		"\x1b[35m.env\x1b[m:\x1b[1;31mpostgres\x1b[m://app:@@@db/shop",
	} {
		before, after, _ := strings.Cut(form, "@@")
		body := s.Scan(Call{Body: turn(quoted(before + password + after))}).Body
		if !bytes.Contains(body, []byte(strings.TrimSuffix(quoted(before), `"`)+"[Edge")) || !bytes.Contains(body, []byte("it.]"+quoted(after)[1:])) {
			t.Errorf("%q became %s", form, body)
		}
	}
}

func TestAPasswordMayHoldABackslash(t *testing.T) {
	s := scanner(t, Rules{Secrets: Redact})
	wantRedacted(t, s, `amqp://app:«Zk3\Bq9Lw»@mq`)
	wantRedacted(t, s, `Server=db;Password=«Zk3\Bq9Lw»;`)
	wantRedacted(t, s, `app:«Zk3\Bq9Lw»@tcp(db)/shop`)
}

func TestVersionsPortsAndJoinedStringsAreNoPasswords(t *testing.T) {
	s := scanner(t, Rules{})
	for _, text := range []string{
		"uses: docker://alpine:3.19@sha256:" + strings.Repeat("c5b1", 16),
		"pip install git+ssh://git@git.example.com:team/app.git@v1.2.0",
		`get(f"http://localhost:{port}?email=dev1@example.com")`,
		"curl http://localhost:$PORT?to=dev1@example.com",
		`"Server=db;Password='" + entered + "';"`,
		`'Server=db;Password=' + entered + ';Encrypt=true'`,
		`'host=db dbname=shop password='.$entered.' sslmode=require'`,
		`$"Password={entered};Server={name}"`,
		"this.password=entered;this.host=name;",
		`import "file://C:\work\libs\@scope" or "file://D:\\work\\dev1@corp"`,
		"see http://INTRANET\nmail:support@example.com",
		`{"log": "see http://localhost\nmail:dev1@example.com or http://wiki\nOwner:dev1@example.com"}`,
	} {
		if got := s.find(turn(quoted(text)), nil); got != nil {
			t.Errorf("%s gave %v", text, got)
		}
	}
}

func TestASecretIsFoundAnywhereInColouredOutput(t *testing.T) {
	s, line := scanner(t, Rules{}), "\x1b[32m+ return nil\x1b[m\n"
	for i, sample := range samples(2) {
		for _, code := range []string{"\x1b[01;31m\x1b[K", "\x1b(B\x1b[m", `\u001b[0m`, "\x1b]8;;file:///a\a", "[31m"} {
			text := strings.Repeat(line, i*7) + sample.lead + sample.secret[:2] + code + sample.secret[2:] + "\n" + strings.Repeat(line, 20)
			if got := s.find(turn(quoted(text)), nil); len(got) != 1 || got[0].Fingerprint != fingerprint([]byte(sample.secret)) {
				t.Errorf("%s split by %q gave %v", sample.kind, code, got)
			}
		}
	}
}

func TestASecretIsFoundInAnOptionAndInAWordDiff(t *testing.T) {
	s := scanner(t, Rules{})
	for _, sample := range samples(3) {
		for _, form := range []string{"curl -u@@: example.com", "login -p@@ registry", "[-old-]{+@@+}"} {
			if got := s.find(turn(quoted(strings.Replace(form, "@@", sample.lead+sample.secret, 1))), nil); len(got) != 1 || got[0].Kind != sample.kind {
				t.Errorf("%s in %s gave %v", sample.kind, form, got)
			}
		}
	}
}
