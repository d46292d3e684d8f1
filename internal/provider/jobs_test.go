package provider

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge-governance/edge/internal/provider/price"
	"github.com/edge-governance/edge/internal/usage"
)

// The sums here are far past the prompt size at which Sonnet's rates rise, and each request is below it.
func TestABatchIsPricedAndRepricedRequestByRequest(t *testing.T) {
	const result = `{"result":{"message":{"type":"message","model":"MODEL","usage":{"input_tokens":100001,"output_tokens":1000}}}}` + "\n"
	const status = `{"id":"b","status":"completed","model":"MODEL","request_counts":{"completed":7},"usage":{"input_tokens":700007,"output_tokens":7000}}`
	const want = 700007*1500 + 7000*7500
	prices, req := NewPrices(price.Sources{}), &Request{Endpoint: endpointOf(http.MethodGet, "api.anthropic.com/v1/messages/batches/b")}
	for id, reply := range map[string]string{"b": strings.Repeat(result, 7), "": status} {
		charge := func(model string) Charge {
			m := req.NewBatchMeter(id, http.Header{}, prices, func(string) string { return "" })
			_, _ = m.Write([]byte(strings.ReplaceAll(reply, "MODEL", model)))
			return m.Close()[0].Charge
		}
		if got := charge("claude-sonnet-4-5"); got.Cost != want || got.Estimated {
			t.Errorf("%q: %+v", id, got)
		}
		guess := charge("claude-opus-99")
		record := usage.Record{Time: time.Now(), Provider: "anthropic", Model: "claude-sonnet-4-5", Tokens: guess.Tokens}
		guess.writeTo(&record)
		if changed := prices.Reprice(&record); !changed || record.Cost != want || record.Estimated {
			t.Errorf("%q: repriced to %+v", id, record)
		}
	}
}

// FuzzBatch checks that a reply gives the same news in any pieces, and never a charge that is out of range.
func FuzzBatch(f *testing.F) {
	f.Add(`{"custom_id":"a","result":{"message":{"type":"message","usage":{"input_tokens":9}}}}`+"\n{\"key\":1}", "b", uint8(3))
	f.Add(`{"data":[{"id":"b","status":"completed","request_counts":{"completed":7},"usage":{"input_tokens":90,"output_tokens":9}}]}`, "", uint8(9))
	f.Add(`{"id":"b","done":true,"request_counts":{"completed":9e18},"usage":{"input_tokens":9e18,"output_tokens":-9}}`, "", uint8(0))
	f.Add(`{"requests":[{"params":{"model":"m","max_tokens":5}},7],"input_files":["f"]}`, "", uint8(0))
	prices, req := NewPrices(price.Sources{}), post(chatURL)
	f.Fuzz(func(t *testing.T, body, id string, size uint8) {
		read := func(size int) []BatchNews {
			m := req.NewBatchMeter(id, http.Header{}, prices, func(string) string { return "gpt-4o" })
			for piece := range slices.Chunk([]byte(body), size) {
				_, _ = m.Write(piece)
			}
			return m.Close()
		}
		whole, split := read(len(body)+1), read(int(size)+1)
		if !reflect.DeepEqual(whole, split) {
			t.Fatalf("whole %+v, split %+v", whole, split)
		}
		for _, news := range whole {
			if n, cost := news.Charge.Tokens, news.Charge.Cost; min(n.Input, n.CacheRead, n.CacheWrite, n.Output) < 0 || cost < 0 || cost > price.MaxCost {
				t.Fatalf("%+v", news)
			}
		}
		BatchStepOf(http.MethodGet, "/v1/files/"+id)
		(&Request{Body: []byte(body)}).ReadBatch(func(entry BatchEntry) {
			if entry.MaxOutput < 0 || checkModel(entry.Model) != nil {
				t.Fatalf("%+v", entry)
			}
		}, func(string) {})
	})
}

// FuzzSession checks that no message gives a model that cannot be stored, or a count below zero.
func FuzzSession(f *testing.F) {
	f.Add(`{"type":"session.update","session":{"model":"m","tools":[{"name":"t"}]}}`)
	f.Add(`{"type":"response.done","response":{"id":"a","usage":{"input_tokens":3,"output_tokens":4}}}`)
	f.Add(`{"serverContent":{"turnComplete":true},"usageMetadata":{"promptTokenCount":3}}`)
	endpoint := testCatalog.Lookup("api.openai.com", 443).ClassifyUpgrade("/v1/realtime")
	f.Fuzz(func(t *testing.T, message string) {
		input, _ := endpoint.InspectSessionInput(http.Header{}, []byte(message))
		_, _ = input.ToolNames()
		event := endpoint.ReadSessionEvent([]byte(message))
		if n := event.Result.Tokens; checkModel(input.Settings.Model) != nil || checkModel(event.Settings.Model) != nil || min(n.Input, n.CacheRead, n.Output) < 0 {
			t.Fatalf("%+v, %+v", input, event)
		}
	})
}
