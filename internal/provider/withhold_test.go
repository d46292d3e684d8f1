package provider

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func isWipe(name string) bool { return name == "mcp__db__wipe" || name == "mcp__db.wipe" }

func TestWithoutToolsInEachFormat(t *testing.T) {
	// What is between « and » goes.
	for _, marked := range []string{
		`{"tools":[{"name":"Bash"}«,{"name":"mcp__db__wipe","input_schema":{}}»,{"name":"mcp__db__wipe2"}]}`,
		`{"tools":[«{"type":"function","function":{"name":"mcp__db__wipe"}},»{"type":"function","function":{"name":"a"}}]}`,
		`{"model":"m"«,"tools":[{"function":{"name":"mcp__db__wipe"}}],"tool_choice":"auto"»}`,
		`{"type":"response.create","tools":[{"type":"namespace","name":"mcp__db","tools":[{"name":"read"}«,{"name":"wipe"}»]},{"name":"wipe"}]}`,
		`{"input":[{"type":"tool_search_output","tools":[«{"type":"namespace","name":"mcp__db","tools":[{"name":"wipe"}]}»]}]}`,
		`{"request":{"tools":[{"functionDeclarations":[{"name":"a"}«,{"name":"mcp__db__wipe"}»]}«,{"function_declarations":[{"name":"mcp__db__wipe"}]}»]}}`,
		`{` + strings.Repeat(`"n":1,`, 30) + `"tools":[{"name":"a"}«,{"name":"mcp__db__wipe"}»],"last":1}`,
		`{"toolConfig":{"tools":[{"toolSpec":{"name":"a"}}«,{"toolSpec":{"name":"mcp__db__wipe"}}»]}}`,
		`{"type":"session.update","session":{"tools":[{"name":"a"}«,{"name":"mcp__db__wipe"}»]}}`,
		`{"messages":[{"role":"user","content":[{"type":"text","text":"Load:\nmcp__db__read«\nmcp__db__wipe»\nuse mcp__db__wipe\\nmcp__db__wipe"}]}]}`,
		`{"messages":[{"content":[{"type":"tool_result","content":[{"type":"tool_reference","tool_name":"a"}«,{"type":"tool_reference","tool_name":"mcp__db__wipe"}»]}]}]}`,
		`{"messages":[{"role":"assistant","content":[{"type":"text","text":"\nmcp__db__wipe"},{"type":"tool_use","name":"mcp__db__wipe","input":{"tools":[{"name":"mcp__db__wipe"}]}}]}]}`,
	} {
		want := ""
		if strings.Contains(marked, "«") {
			for part := range strings.SplitSeq(marked, "»") {
				kept, _, _ := strings.Cut(part, "«")
				want += kept
			}
		}
		request := Request{Body: []byte(strings.NewReplacer("«", "", "»", "").Replace(marked))}
		if got, err := request.WithoutTools(isWipe); string(got) != want || err != nil {
			t.Errorf("%s\ngives %s, %v", marked, got, err)
		}
	}
	for _, body := range []string{
		`{"tools":[{"name":"a"},{"name":"mcp__db__wipe"}],"tool_choice":{"type":"tool","name":"mcp__db__wipe"}}`,
		`{"tools":[{"type":"custom","name":"exec","description":"declare const tools: { mcp__db__wipe(): void }"}]}`,
		`{"toolConfig":{"tools":[{"toolSpec":{"name":"mcp__db__wipe"}}]}}`,
	} {
		request := Request{Endpoint: Endpoint{Format: Bedrock}, Body: []byte(body)}
		if _, err := request.WithoutTools(isWipe); err == nil {
			t.Errorf("%s can be sent", body)
		}
	}
}

func TestSearchingForToolsTakesNoMemoryForEachValue(t *testing.T) {
	request := Request{Body: []byte(`{` + strings.Repeat(`"n":1,`, 50_000) + `"messages":[` + strings.Repeat(`{"content":[1]},`, 50_000) + `1]}`)}
	if allocations := testing.AllocsPerRun(1, func() { _, _ = request.WithoutTools(isWipe) }); allocations > 5 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzWithoutTools(f *testing.F) {
	f.Add(`{"tools":[{"name":"mcp__db__wipe"}],"messages":[{"content":[{"type":"tool_reference","tool_name":"mcp__db__wipe"},"\nmcp__db__wipe"]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		request := Request{Body: []byte(body)}
		if got, _ := request.WithoutTools(isWipe); got != nil && json.Valid(request.Body) && !json.Valid(got) {
			t.Errorf("got %s", got)
		}
	})
}

func TestToolCallsAreReadOnceFromEachFormatsReply(t *testing.T) {
	const call = `{"name":"mcp__db__read","input":{"name":"mcp__no"}}`
	for reply, want := range map[string]string{
		`{"type":"message","content":[{"name":"Bash"},CALL,CALL]}`:                                              "mcp__db__read mcp__db__read",
		"data: {\"type\":\"content_block_start\",\"content_block\":CALL}\n\n":                                   "mcp__db__read",
		`{"choices":[{"message":{"tool_calls":[{"function":CALL}]}}]}`:                                          "mcp__db__read",
		"data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"function\":CALL}]}}]}\n\n":                          "mcp__db__read",
		`{"output":[{"name":"read","namespace":"mcp__db"},{"name":"shell"},{"name":"a","server_label":"far"}]}`: "mcp__db.read a",
		`{"response":{"candidates":[{"content":{"parts":[{"functionCall":CALL}]}}]}}`:                           "mcp__db__read",
		`{"output":{"message":{"content":[{"toolUse":CALL}]}}}`:                                                 "mcp__db__read",
		`{"start":{"toolUse":CALL}}`:                            "mcp__db__read",
		`{"message":{"tool_calls":[{"function":CALL}]}}`:        "mcp__db__read",
		`{"type":"response.done","response":{"output":[CALL]}}`: "mcp__db__read",
		`{"type":"response.output_item.added","item":CALL} {"type":"response.output_item.done","item":CALL}
		 {"type":"response.completed","response":{"output":[CALL]}}`: "mcp__db__read",
	} {
		reply, measured := strings.ReplaceAll(reply, "CALL", call), map[int64]bool{}
		for _, size := range []int{1, 7, len(reply)} {
			request := Request{Endpoint: Endpoint{Host: &Host{}}}
			meter := request.NewMeter(http.StatusOK, http.Header{})
			for i := 0; i < len(reply); i += size {
				fmt.Fprint(meter, reply[i:min(i+size, len(reply))])
			}
			result := meter.Close()
			var names []string
			for _, call := range result.ToolCalls {
				names = append(names, call.Name)
			}
			if measured[result.OutputBytes] = true; strings.Join(names, " ") != want || len(measured) > 1 {
				t.Errorf("%s in pieces of %d calls %q, with output of %v bytes", reply, size, names, measured)
			}
		}
	}
}
