package provider

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func inspect(url string, header http.Header, body string) (Request, error) {
	return endpointOf(http.MethodPost, url).Inspect(header, []byte(body))
}

var requests = []struct {
	url, body, model string
	maxOutput        int64
	stream           bool
	tools, others    []string
}{
	{messagesURL, `{"messages":[{"model":"inner","content":"\"model\":\"x\\"}],"tools":[{"name":"Bash"},{"type":"mcp_toolset","mcp_server_name":"docs"}],` +
		`"max_tokens":128000,"fallbacks":[{"model":"b"}],"model":"a","stream":true}`, "a", 128000, true, []string{"Bash", "docs"}, []string{"b"}},
	{chatURL, byteOrderMark + "\r\n{ \"model\" : \"a\\/b\",\r\n \"models\": [\"c\", \"d\", \"c\"], \"stream\": null, \"max_completion_tokens\": 1e3," +
		` "tools": [{"type":"function","function":{"name":"f"}}], "functions": [] }` + "\r\n", "a/b", 1000, false, []string{"f"}, []string{"c", "d"}},
	{responsesURL, `{"model":"a","max_output_tokens":5,"tools":[{"type":"web_search"},{"type":"namespace","name":"mcp__git","tools":[{"name":"log"}]}]}`,
		"a", 5, false, []string{"web_search", "mcp__git.log"}, nil},
	{geminiURL, `{"model":"ignored","generationConfig":{"maxOutputTokens":7},"tools":[{"functionDeclarations":[{"name":"f"},{"name":"g"}]}]}`,
		geminiPro, 7, true, []string{"f", "g"}, nil},
	{"cloudcode-pa.googleapis.com/v1internal:generateContent", `{"model":"a","request":{"tools":[{"functionDeclarations":[{"name":"f"}]}],"generationConfig":{"maxOutputTokens":7}}}`,
		"a", 7, false, []string{"f"}, nil},
	{bedrockURL + "/converse", `{"inferenceConfig":{"maxTokens":9},"toolConfig":{"tools":[{"toolSpec":{"name":"f"}}]}}`, bedrockSonnet, 9, false, []string{"f"}, nil},
	{"localhost/api/chat", `{"model":"a","options":{"num_predict":-1}}`, "a", 0, true, nil, nil},
	{"api.anthropic.com/v1/messages/batches", `{"requests":[{"params":{"model":"a"}},{"params":{"model":"b"}}]}`, "", 0, false, nil, []string{"a", "b"}},
}

func TestInspect(t *testing.T) {
	for _, c := range requests {
		for _, encoding := range encodings {
			got, err := inspect(c.url, headers("Content-Encoding", encoding), string(compress(encoding, []byte(c.body))))
			tools, tooMany := got.ToolNames()
			if err != nil || tooMany != nil || got.Model != c.model || got.MaxOutput != c.maxOutput || got.Stream != c.stream || string(got.Body) != c.body ||
				!slices.Equal(tools, c.tools) || !slices.Equal(got.OtherModels, c.others) {
				t.Errorf("%s in %s: %+v with tools %q, %v", c.body, encoding, got, tools, err)
			}
		}
	}
}

var unreadableRequests = map[string]string{
	`{"model":"a","model":"b"}`:                      "two ways",
	`{"model":null,"model":"b"}`:                     "two ways",
	`{"model":"a","Model":"b"}`:                      "two ways",
	`{"tools":[],"tools":[{"name":"a"}]}`:            "two ways",
	`{"MODEL":"b"}`:                                  "two ways",
	`{"model":"a","mod\u0065l":"b"}`:                 "two ways",
	`{"stream":false,"ſtream":true}`:                 "two ways",
	`{"fallbacks":[{"model":"a","model":"b"}]}`:      "two ways",
	`{"model":"a"}{"model":"b"}`:                     "nothing after",
	`{"x":['"'],"model":"b","y":['"'],"model":"a"}`:  "complete JSON value",
	`{"x":[/*"*/],"model":"b","y":[/*"*/]}`:          "complete JSON value",
	`{"model":"a",model:"b"}`:                        "quoted name",
	`{"model":"a","stream":true,"messages":[`:        "complete JSON value",
	`{"model":["a"]}`:                                "must be a string",
	`{"stream":"true"}`:                              "true or false",
	`{"model":"a\u0000b"}`:                           "cannot be printed",
	"{\"model\":\"a\xff\"}":                          "cannot be printed",
	`{"model":" a"}`:                                 "space",
	`{"model":"` + strings.Repeat("a", 1<<10) + `"}`: "longer than",
	"{\x00\"\x00":                                    "quoted name",
	`[]`:                                             "expected an object",
	``:                                               "expected an object",
}

func TestUnreadableRequests(t *testing.T) {
	for body, want := range unreadableRequests {
		req, err := inspect(chatURL, nil, body)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: %v, want %q", body, err, want)
		}
		if _, asked := req.AskForUsage(headers()); asked || checkModel(req.Model) != nil {
			t.Errorf("%.80s is trusted: %+v", body, req)
		}
		if _, err := inspect("api.openai.com/v9/new", nil, body); err != nil {
			t.Errorf("%.80s on an unknown path: %v", body, err)
		}
	}
}

func TestEncodedRequestLimits(t *testing.T) {
	for encoding, want := range map[string]string{"gzip": "does not match", "lzma": "is not gzip", "gzip, gzip, br": "more than 2 times"} {
		if _, err := inspect(chatURL, headers("Content-Encoding", encoding), `{}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", encoding, err, want)
		}
	}
	bomb := bytes.Repeat(compress("zstd", make([]byte, 1<<20)), MaxBody>>20+1)
	if _, err := inspect(chatURL, headers("Content-Encoding", "zstd"), string(bomb)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("%d bytes that decode to more than the limit: %v", len(bomb), err)
	}
	squeezed := `{"input":"` + strings.Repeat("a", 8<<20) + `","model":"a"}`
	if got, err := inspect(chatURL, headers("Content-Encoding", "zstd"), string(compress("zstd", []byte(squeezed)))); string(got.Body) != squeezed {
		t.Errorf("a body that compresses like a bomb, and is within the limit: %d bytes, %v", len(got.Body), err)
	}
	for arrays, allowed := range map[int]bool{999: true, 1000: false, 1 << 20: false} {
		deep := `{"input":` + strings.Repeat("[", arrays) + strings.Repeat("]", arrays) + `,"model":"a"}`
		if _, err := inspect(chatURL, nil, deep); allowed != (err == nil) || !allowed && !strings.Contains(err.Error(), "1000 levels") {
			t.Errorf("%d arrays in an object: %v", arrays, err)
		}
	}
}

func TestModelOfAnUpload(t *testing.T) {
	const url = "api.openai.com/v1/audio/transcriptions"
	header := headers("Content-Type", "multipart/form-data; boundary=x")
	part := func(name, value string) string {
		return "--x\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}
	form := part("file", "sound") + part("model", "whisper-1")
	if got, err := inspect(url, header, form+"--x--"); err != nil || got.Model != "whisper-1" {
		t.Errorf("%q, %v", got.Model, err)
	}
	if _, err := inspect(url, header, form+part("model", "other")+"--x--"); err == nil {
		t.Error("a repeated model was accepted")
	}
}

func TestSubscription(t *testing.T) {
	const login = "Bearer sk-ant-oat01-x"
	for _, c := range []struct {
		url    string
		header http.Header
		want   bool
	}{
		{messagesURL, headers("Authorization", login), true},
		{messagesURL, headers("Authorization", "Bearer sk-ant-api03-x"), false},
		{messagesURL, headers("Authorization", login, "X-Api-Key", "sk-ant-api03-x"), false},
		{messagesURL, headers("Authorization", login, "Authorization", "Bearer sk-ant-api03-x"), false},
		{"a.openai.azure.com/openai/v1/responses", headers("Authorization", login, "Api-Key", "k"), false},
		{responsesURL, headers("Chatgpt-Account-Id", "a"), false},
		{"chatgpt.com/backend-api/codex/responses", nil, true},
		{"cloudcode-pa.googleapis.com/v1internal:generateContent", nil, true},
		{"api.business.githubcopilot.com/v1/messages", nil, true},
	} {
		if got := must(inspect(c.url, c.header, `{}`)); got.Subscription != c.want {
			t.Errorf("%s with %v: %t", c.url, c.header, got.Subscription)
		}
	}
}

func TestInspectAllocatesOnlyTheModelName(t *testing.T) {
	endpoint, header, body := endpointOf(http.MethodPost, messagesURL), headers(), agentTurn(400<<10, 0)
	if got := testing.AllocsPerRun(10, func() { must(endpoint.Inspect(header, body)) }); got > 1 {
		t.Errorf("%v allocations", got)
	}
}
