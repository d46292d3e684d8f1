package guard

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// parts makes tools' results of a text, at 4,000 bytes each.
func parts(text string) string {
	var list []string
	for part := range slices.Chunk([]byte(text), 4000) {
		list = append(list, `{"type":"tool_result","tool_use_id":"toolu_01","content":`+quoted(string(part))+"}")
	}
	return withoutHTMLEscapes("[" + strings.Join(list, ",") + "]")
}

// withoutHTMLEscapes writes JSON as the agents' encoders do, unlike Go's.
var withoutHTMLEscapes = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace

func TestRememberingHidesNothing(t *testing.T) {
	remembering, forgetting := scanner(t, everything(Redact)), scanner(t, everything(Redact))
	forgetting.memory = nil
	clean := turn(parts(strings.Repeat(" word", 8000)))
	if got := remembering.Scan(Call{Body: clean}); got.Findings != nil {
		t.Fatal(got.Findings)
	}
	cut := pieceLength(clean)
	slot := remembering.memory.hash(clean[:cut]) % rememberedPieces // which a later piece may share
	if cut == len(clean) || remembering.memory.clean[slot].Load() == 0 {
		t.Fatal("the first piece was not remembered")
	}
	token, awsSecret := samples(1)[0].secret, samples(1)[3].secret
	for _, text := range []string{
		" " + token + " ", `\"}` + token + " ", ` redis://:Zk3}vq9@cache `,
		`","SecretAccessKey":"}` + awsSecret + " ", `","SecretAccessKey": "}` + awsSecret + " ", `"},{"ssn":"219099999 `,
	} {
		for at := shortestPiece - 60; at < len(clean)-100; at += max(1, (at-shortestPiece)/2) {
			for _, end := range []int{at + len(text), cut} {
				body := bytes.Clone(clean)
				if copy(body[end-len(text):], text); bytes.ContainsAny(clean[end-len(text):end], `"_`) {
					continue
				}
				want := forgetting.Scan(Call{Body: body})
				for range 2 {
					if got := remembering.Scan(Call{Body: body}); len(got.Findings) != 1 || !reflect.DeepEqual(got, want) {
						t.Fatalf("%s before %d gave %v, want %v", text, end, got.Findings, want.Findings)
					}
				}
			}
		}
	}
}

func TestValuesPastAFloodAreNotRememberedAsClean(t *testing.T) {
	s, later := scanner(t, everything(Redact)), parts(strings.Repeat("dev1@example.com ", 2000))
	s.Scan(Call{Body: turn(`[{"text":"` + strings.Repeat("a@b.cc ", maxFinds) + `a"},` + later[1:])})
	if got := s.Scan(Call{Body: turn(`[{"text":"` + strings.Repeat("word ", 2000) + `a"},` + later[1:])}); got.Body == nil || bytes.Contains(got.Body, []byte("dev1@example.com")) {
		t.Error("an address was sent")
	}
}

func TestScoutsHideNothing(t *testing.T) {
	alone, random := scanner(t, everything(Redact)), rand.New(rand.NewPCG(1, 2))
	alone.memory = nil
	for round := range 20 {
		var text strings.Builder
		for _, sample := range samples(1)[:round%8] {
			fmt.Fprint(&text, strings.Repeat(" word", random.IntN(20_000)), " ", sample.secret, " ")
		}
		for text.Len() < 4*worthScouts {
			fmt.Fprint(&text, " word", random.Int32N(1000))
		}
		body := turn(parts(text.String() + " dev1@example.com"))
		want, helped := alone.Scan(Call{Body: body}), scanner(t, everything(Redact))
		for range 2 {
			if got := helped.Scan(Call{Body: body}); len(got.Findings) == 0 || !reflect.DeepEqual(got, want) {
				t.Fatalf("round %d gave %v, want %v", round, got.Findings, want.Findings)
			}
		}
	}
}
