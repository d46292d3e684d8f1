package guard

import (
	"fmt"
	"testing"
)

func TestUploadedFilesKeepTheirForm(t *testing.T) {
	s := scanner(t, Rules{Secrets: Redact, Personal: Redact})
	secret := samples(1)[0].secret
	for file, want := range map[string]string{
		`{"card":4539148803436467}` + "\n" + `{"password":"¦CHOSEN¦"}`: `{"card":"§"}` + "\n" + `{"password":"§"}`,
		byteOrderMark + `{"text":"` + secret + `"}`:                    byteOrderMark + `{"text":"§"}`,
		`{"text":` + quoted(secret[:2]+"\x1b[m"+secret[2:]) + "}\r\n":  `{"text":"§"}` + "\r\n",
		"{}\n{broken " + secret:                                        "{}\n{broken §",
		"[db]\npassword = \"¦CHOSEN¦\"":                                "[db]\npassword = \"§\"",
		"[1] Server=db;Password=\"two words\";":                        "[1] Server=db;Password=\"§\";",
	} {
		const start, end = "--b\r\nContent-Type: text/plain\r\n\r\n", "\r\n--b--\r\n"
		result := s.Scan(Call{Body: []byte(start + unmarked(file) + end), Upload: &Upload{ContentType: "multipart/form-data; boundary=b"}})
		if got := anyMarker.ReplaceAllString(string(result.Body), "§"); got != start+want+end {
			t.Errorf("%q became %q", file, got)
		}
	}
}

func TestAnEditedPartStatesItsNewLength(t *testing.T) {
	form := func(value string) []byte {
		var body []byte
		for _, content := range []string{"a=" + value, "batch", "\nContent-Length: 5\n" + value + "\n"} {
			body = fmt.Appendf(body, "--b\r\ncontent-length: %d\r\nContent-Type: text/plain\r\n\r\n%s\r\n", len(content), content)
		}
		return append(body, "--b--\r\n"...)
	}
	call := Call{Body: form(samples(1)[0].secret), Upload: &Upload{ContentType: "multipart/form-data; boundary=b"}}
	got := scanner(t, Rules{Secrets: Redact}).Scan(call).Body
	if want := form(anyMarker.FindString(string(got))); string(got) != string(want) {
		t.Errorf("sent %q, want %q", got, want)
	}
}
