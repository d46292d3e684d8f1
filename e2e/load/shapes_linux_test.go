package load

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// crowded are requests of millions of small things: what stands between « and » is repeated to fill them.
// Each has the status that the agent gives it, and the gateway's.
var crowded = []struct {
	agent, gateway int
	path, body     string
}{
	{200, 200, "/v1/messages", `"messages":[«{},»{}]`},
	{200, 200, "/v1/messages", `«"a":1,»"messages":[]`},
	{200, 200, "/v1/messages", `"messages":[{"role":"user","content":[«{"text":"a"},»{}]}]`},
	{200, 404, "/v1/messages", `"messages":[{"role":"user","content":[{"type":"code_execution_output","file_id":"f",«"a":1,»"b":1}]}]`},
	{200, 200, "/v1/messages", `"messages":[{"role":"user","content":"«\nmcp__notes__wipe»"}]`},
	{200, 200, "/v1/messages", `"messages":[{"role":"user","content":"«\u001b[1mthe quick brown fox jumps over the lazy dog\n»pwd=Xk29fjQ81z"}]`},
	{413, 200, "/v1/messages", `"tools":[«{"name":"ab"},»{}]`},
	{413, 200, "/v1/messages", `"tools":[{"name":"«n»","tools":[` + strings.Repeat(`{"name":"a"},`, 100) + `{}]}]`},
	{200, 200, "/v1/messages", `"messages":[{"tools":[{"name":"«n»","tools":[` + strings.Repeat(`{"name":"a"},`, 100) + `{}]}]}]`},
	{200, 200, "/v1/messages", `"tools":[{"name":"mcp__notes__a"},{"type":"custom","description":"«mcp__a »"}]`},
	{200, 200, "/v1/messages", `"tools":[{"name":"mcp__notes__a"}],"tool_choice":{"name":[«1,»1]}`},
	{200, 200, "/v1/messages", `"tools":[{"name":"mcp__notes__a"}],"tool_choice":{"tools":[«{"name":1},»1]}`},
	{200, 200, "/v1/messages", `"mcp_servers":[«1,»1]`},
	{400, 400, "/v1/messages", `"mcp_servers":[«{"type":"url"},»1]`},
	{400, 400, "/v1/messages", `"mcp_servers":[{"type":"url","name":"notes","allowed_tools":[«1,»1]}]`},
	{200, 404, "/v1/messages/batches", `"requests":[«{"params":{}},»{}]`},
	{200, 404, "/v1/batches", `"input_files":[«1,»1]`},
	{200, 404, "/v1/responses", `"tools":[{"type":"file_search","vector_store_ids":[«"a",»"a"]}]`},
	{403, 200, "/v1/responses", `"tools":[«1,»{"type":"mcp","server_label":"notes"}]`},
	{400, 400, "/v1/chat/completions", `"stream":true,"stream_options":{«"a":1,»"b":1},"messages":[]`},
	{200, 200, "/v1/embeddings", `"input":[«1,»1]`},
	{200, 200, "/v1/audio/speech", `"input":"«\u0041»"`},
}

func TestMemoryFollowsABodysSizeAndNotItsShape(t *testing.T) {
	size := sized(4<<20, 120<<20)
	s := newSite(t)
	s.Setenv("COMPANY_KEY", "sk-ant-api03-madeup")
	s.WriteFile(".claude.json", mcpSettings())
	agent := s.StartAgent("--policy", s.WriteFile("policy.yaml", "keys: [{name: laptop}]\nguard: {secrets: redact, personal: redact}\nmcp: {denied: [{name: notes, tool: wipe}]}"))
	edge := s.contender("edge", agent.Addr, agent.Process, s.MustEdge("ca", "print"))
	gateway := s.StartGateway("--policy", s.WriteFile("gateway.yaml", fmt.Sprintf(
		"keys: [{name: ci, cache: {}}]\nguard: {secrets: redact}\nprovider_keys: {anthropic: [{env: COMPANY_KEY, url: %[1]q}, {env: COMPANY_KEY, url: %[1]q}], openai: [{env: COMPANY_KEY, url: %[2]q}, {env: COMPANY_KEY, url: %[2]q}]}",
		s.provider.url(anthropicHost, ""), s.provider.url(openAIHost, ""))))
	server, key := s.contender("gateway", "", gateway.Process, ""), gateway.Admin("keys", "issue", "ci")
	for _, shape := range crowded {
		before, rest, _ := strings.Cut(shape.body, "«")
		thing, after, _ := strings.Cut(rest, "»")
		body := []byte(`{"model":"` + sonnet + `",` + before + strings.Repeat(thing, size/len(thing)) + after + `}`)
		host, vendor := openAIHost, "/openai"
		if strings.HasPrefix(shape.path, "/v1/messages") {
			host, vendor = anthropicHost, "/anthropic"
		}
		expect := func(via *contender, url string, status int) {
			request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body)))
			request.Header = http.Header{replyHeader: {string(whole)}, "X-Api-Key": {key}, "Content-Type": {"application/json"}}
			response := check(via.client(http1Only).Do(request))(t)
			defer response.Body.Close()
			if text, _ := io.ReadAll(response.Body); response.StatusCode != status {
				t.Errorf("%s answered %s, want %d: %.200s", via.name, response.Status, status, text)
			}
		}
		t.Logf("%.100s", shape.body)
		expect(edge, s.provider.url(host, shape.path), shape.agent)
		edge.expectPeakUnder(float64(sized(120, 512)))
		expect(server, gateway.URL+vendor+shape.path, shape.gateway)
		server.expectPeakUnder(float64(sized(120, 1200)))
	}
}

func TestFloodsOfSecretsTakeTurns(t *testing.T) {
	s := newSite(t)
	agent := s.StartAgent("--policy", s.WriteFile("policy.yaml", "keys: [{name: laptop}]\nguard: {personal: block, personal_kinds: [email]}"))
	edge := s.contender("edge", agent.Addr, agent.Process, s.MustEdge("ca", "print"))
	body, client := []byte(`{"model":"`+sonnet+`","system":"`+strings.Repeat("a@b.cc ", 250_000)+`"}`), edge.client(http1Only)
	succeed(t, inParallel(sized(12, 64), 1, func(int, int) error {
		if err := client.call(t.Context(), whole, body); err == nil || !strings.Contains(err.Error(), "403") {
			return fmt.Errorf("a flood gave %w", err)
		}
		return nil
	}))
	edge.expectPeakUnder(float64(sized(256, 512)))
}
