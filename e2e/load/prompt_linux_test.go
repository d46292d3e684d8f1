package load

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

type object = map[string]any

// sourceCode is Go's own net/http, which nothing here was tuned to.
var sourceCode = sync.OnceValue(func() string {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	folder := filepath.Join(root, "src", "net", "http")
	var code strings.Builder
	for _, name := range must(build.ImportDir(folder, 0)).GoFiles {
		code.Write(must(os.ReadFile(filepath.Join(folder, name))))
	}
	return code.String()
})

// stamp starts each message, for a renewer to overwrite.
const stamp = "NEWEST OF ITS KIND\n"

// renewer gives a function that makes the body's last message, or each of them, one that was never sent before.
func renewer(body []byte, all bool) func() {
	const letters = 12
	var stamps [][]byte
	for _, from := range bytes.SplitAfter(body, []byte(stamp[:letters])) {
		if bytes.HasSuffix(from, []byte(stamp[:letters])) {
			stamps = append(stamps, from[len(from)-letters:])
		}
	}
	if !all {
		stamps = stamps[len(stamps)-1:]
	}
	return func() {
		word := strings.ToLower(rand.Text()[:letters])
		for _, place := range stamps {
			copy(place, word)
		}
	}
}

// conversation is messages of source code, of about this many bytes as JSON.
func conversation(size int) (messages []json.RawMessage) {
	const messageSize = 4 << 10
	code := sourceCode()
	for at := 0; size > 100; at = (at + messageSize) % (len(code) - messageSize) {
		message := must(json.Marshal(object{
			"role":    []string{"user", "assistant"}[len(messages)%2],
			"content": []object{{"type": "text", "text": stamp + code[at:at+min(messageSize, size*4/5)]}},
		}))
		messages, size = append(messages, message), size-len(message)
	}
	return messages
}

// toolsFor offers a tool of an approved MCP server and, as coding agents do, up to 40 others of 1 KB each.
func toolsFor(size int) []object {
	schema := object{"type": "object", "properties": object{"path": object{"type": "string"}}}
	tools := []object{{"name": "mcp__notes__search", "input_schema": object{"type": "object"}}}
	for i := range min(size/(10<<10), 40) {
		tools = append(tools, object{"name": fmt.Sprint("Tool", i), "description": sourceCode()[i<<10:][:1<<10], "input_schema": schema})
	}
	for _, server := range companyServers() {
		for i := range min(size/(10<<10), toolsOfAServer) {
			tools = append(tools, object{"name": fmt.Sprint("mcp__", server, "__read_", i), "input_schema": schema})
		}
	}
	return tools
}

// withPrompt encodes a request of about this size, with its conversation in the named member.
func withPrompt(request object, member string, size int) []byte {
	request["tools"] = toolsFor(size)
	request[member] = conversation(size - len(must(json.Marshal(request))))
	return must(json.Marshal(request))
}

func messagesRequest(size int, kind reply) []byte {
	return withPrompt(object{"model": sonnet, "max_tokens": 32000, "stream": kind != whole}, "messages", size)
}

// withPictures adds screenshots of 500 KB to a request: one to its last message, and the rest to its first.
func withPictures(body []byte, count int) []byte {
	const blocks = `"content":[`
	for i := range count {
		picture := make([]byte, 500<<10)
		must(rand.Read(picture[copy(picture, "\x89PNG\r\n\x1a\n"):]))
		block := must(json.Marshal(object{"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": picture}}))
		at := bytes.Index(body, []byte(blocks))
		if i == 0 {
			at = bytes.LastIndex(body, []byte(blocks))
		}
		body = slices.Insert(body, at+len(blocks), append(block, ',')...)
	}
	return body
}

func socketTurn(size int) []byte {
	return withPrompt(object{"type": "response.create", "model": gpt}, "input", size)
}
