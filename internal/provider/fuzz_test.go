package provider

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/edge-governance/edge/internal/provider/price"
)

// FuzzMeter covers server-sent events, AWS event streams, plain JSON and every format's counts.
func FuzzMeter(f *testing.F) {
	for _, c := range fixtures {
		f.Add(fixture(f, c.file), uint8(7))
	}
	prices, req := NewPrices(price.Sources{}), post(bedrockURL+"/invoke")
	f.Fuzz(func(t *testing.T, body []byte, size uint8) {
		whole, split := meter(req, nil, body), meter(req, nil, slices.Collect(slices.Chunk(body, int(size)+1))...)
		// Where base64 is damaged, how much of it is decoded depends on the pieces.
		if !bytes.Contains(body, []byte(`"bytes"`)) && !reflect.DeepEqual(whole, split) {
			t.Fatalf("whole %+v, split %+v", whole, split)
		}
		charge := prices.Charge(req, &split)
		if n := charge.Tokens; min(n.Input, n.CacheRead, n.CacheWrite, n.Output) < 0 || charge.Cost < 0 || charge.Cost > price.MaxCost {
			t.Fatalf("%+v", charge)
		}
	})
}

// FuzzInspect checks that a request which is accepted names the same model to Go's own parser, before and after
// it is made to ask for usage.
func FuzzInspect(f *testing.F) {
	for _, c := range requests {
		f.Add(c.body)
	}
	for body := range unreadableRequests {
		f.Add(body)
	}
	f.Add(`{"stream":true,"stream_options":{"a":1}}`)
	f.Fuzz(func(t *testing.T, body string) {
		req, err := inspect(chatURL, nil, body)
		_, _ = req.ToolNames()
		var want, rewritten struct {
			Model  string
			Stream bool
		}
		if err != nil || json.Unmarshal([]byte(body), &want) != nil {
			return
		}
		if req.Model != want.Model || req.Stream != want.Stream {
			t.Fatalf("read %q, %t; want %+v", req.Model, req.Stream, want)
		}
		if asking, ok := req.AskForUsage(headers()); ok && (json.Unmarshal(asking, &rewritten) != nil || rewritten != want) {
			t.Fatalf("rewritten as %s", asking)
		}
	})
}

func FuzzUsageFilter(f *testing.F) {
	f.Add(fixture(f, "chat.sse"), uint8(3))
	f.Fuzz(func(t *testing.T, body []byte, size uint8) {
		whole, split := filter(headers(), body), filter(headers(), slices.Collect(slices.Chunk(body, int(size)+1))...)
		if whole != split || whole != string(body) && !bytes.Contains(body, []byte(`"usage"`)) {
			t.Fatalf("whole %q, split %q", whole, split)
		}
	})
}

// FuzzSocket checks that every turn ends exactly once, whatever the server says.
func FuzzSocket(f *testing.F) {
	for _, c := range conversations {
		f.Add(strings.Join(c.messages, "\n"))
	}
	f.Fuzz(func(t *testing.T, script string) {
		var socket Socket[int]
		var sent, ended []int
		note := func(list []Ended[int]) {
			for _, e := range list {
				if e.Admitted {
					ended = append(ended, e.Ticket)
				}
			}
		}
		for line := range strings.Lines(script) {
			if turn, isTurn, _ := socketRoute.InspectMessage(headers(), []byte(line[1:])); isTurn {
				socket.Sent(&turn, len(sent))
				sent = append(sent, len(sent))
			} else {
				must(socket.Write([]byte(line)))
				note(socket.EndMessage())
			}
		}
		note(socket.Close())
		if slices.Sort(ended); !slices.Equal(ended, sent) {
			t.Fatalf("sent %v, ended %v", sent, ended)
		}
	})
}

func FuzzClassify(f *testing.F) {
	f.Add("/v1/%2e/x;y")
	f.Add("%23")
	host := testCatalog.Lookup("api.anthropic.com", 443)
	f.Fuzz(func(t *testing.T, prefix string) {
		host.Classify(http.MethodGet, prefix)
		host.ClassifyUpgrade(prefix)
		if got := host.Classify(http.MethodPost, prefix+"/v1/messages"); !got.Counts() && !strings.Contains(prefix, "?") {
			t.Fatalf("%+v", got)
		}
	})
}
