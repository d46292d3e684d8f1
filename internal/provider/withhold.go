package provider

import (
	"bytes"
	"errors"
	"regexp"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

// maxToolDepth is how far down a body is searched. A reference in a tool's result in a message is seven deep.
const maxToolDepth = 10

const noToolFound = `[{"type":"text","text":"That tool is not available: the organisation's policy denies it."}]`

var mcpToolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`mcp__[\w-]+`) })

// WithoutTools gives the body without the tools that are denied, by the names that ToolNames gives. They are taken out
// of every list of tools, of the results of a search for tools, and of the names that a prompt lists to be loaded on
// demand. The body is nil if it has none. An error says why the request cannot do without them.
func (r *Request) WithoutTools(denied func(name string) bool) ([]byte, error) {
	w := withholder{denied: denied, format: r.Format}
	body := w.object(bytes.TrimPrefix(r.Body, []byte(byteOrderMark)), place{})
	return body, w.err
}

// withholder's methods give a JSON value's replacement: nil if it stays, and empty if it goes.
type withholder struct {
	denied func(string) bool
	format Format
	err    error
}

type place struct {
	depth     int
	namespace string
	// verbatim is set in what a model or a tool wrote, whose text is left alone.
	verbatim bool
}

func (w *withholder) value(data []byte, at place) []byte {
	switch at.depth++; {
	case at.depth > maxToolDepth:
		return nil
	case data[0] == '{':
		return w.object(data, at)
	case data[0] == '[':
		return editElements(data, func(element []byte) []byte { return w.value(element, at) })
	case data[0] == '"' && !at.verbatim:
		return w.listedNames(data)
	}
	return nil
}

func (w *withholder) object(data []byte, at place) []byte {
	var kind, role []byte
	members := readObject(data)
	for m := range members.all {
		if m.Is("type") {
			kind, _ = jsonscan.Text(m.Value)
		} else if m.Is("role") {
			role, _ = jsonscan.Text(m.Value)
		}
	}
	if string(kind) == "tool_reference" && w.denied(gjson.GetBytes(data, "tool_name").Str) {
		return gone
	}
	at.verbatim = at.verbatim || string(kind) == "tool_result" || string(role) == "assistant" || string(role) == "model" || string(role) == "tool"
	emptied := false
	edited := members.edit(func(m jsonscan.Member) []byte {
		switch string(m.Name) {
		case `"tools"`, `"functions"`:
			list := w.tools(m.Value, at)
			if emptied = string(list) == "[]" && len(kind) == 0 && at.depth <= 1; emptied {
				return gone // Chat refuses an empty list
			}
			return list
		case `"tool_choice"`, `"toolChoice"`, `"function_call"`, `"functionCallingConfig"`, `"function_calling_config"`:
			if len(role) == 0 {
				w.checkChoice(gjson.ParseBytes(m.Value))
			}
		case `"request"`, `"toolConfig"`, `"tool_config"`, `"session"`, `"setup"`, `"response"`, `"item"`,
			`"system"`, `"messages"`, `"input"`, `"content"`, `"text"`, `"tool_references"`:
			if m.Is("input") && at.depth > 1 {
				return nil // a tool's arguments
			}
			inner := w.value(m.Value, at)
			if string(inner) == "[]" && m.Is("content") {
				return []byte(noToolFound)
			}
			return inner
		}
		return nil
	})
	if !emptied {
		return edited
	}
	if w.format == Bedrock {
		w.err = errors.New("it is the only tool in a request that needs one")
	}
	return withoutMembers(edited, "tool_choice", "parallel_tool_calls", "function_call", "toolConfig", "tool_config")
}

func (w *withholder) tools(list []byte, at place) []byte {
	if at.depth++; at.depth > maxToolDepth {
		return nil
	}
	return editElements(list, func(tool []byte) []byte { return w.tool(tool, at) })
}

// tool edits one tool, or a group of them, which goes with its last.
func (w *withholder) tool(data []byte, at place) []byte {
	head := readTool(data)
	name := head.name
	if head.hosted {
		name = ""
	}
	if !isArray(head.inner) {
		if name != "" && w.denied(at.namespace+name) {
			return gone
		}
		// Codex can describe all its tools inside one that runs code.
		if textOf(head.kind) == "custom" && w.describesDenied(textOf(head.description)) {
			w.err = errors.New("it is offered inside another tool")
		}
		return nil
	}
	if name != "" {
		at.namespace = name[:min(len(name), maxToolName)] + "." // no provider takes a longer one
	}
	emptied := false
	members := readObject(data)
	edited := members.edit(func(m jsonscan.Member) []byte {
		if !m.Is("tools") && !m.Is("functionDeclarations") && !m.Is("function_declarations") {
			return nil
		}
		list := w.tools(m.Value, at)
		if emptied = string(list) == "[]"; emptied {
			return gone
		}
		return list
	})
	if emptied && (name != "" || string(edited) == "{}") {
		return gone
	}
	return edited
}

func (w *withholder) describesDenied(text string) bool {
	for at := mcpToolName().FindStringIndex(text); at != nil; at = mcpToolName().FindStringIndex(text) {
		if w.denied(text[at[0]:at[1]]) {
			return true
		}
		text = text[at[1]:]
	}
	return false
}

// chosenNames are the places in a choice of tools that hold one or a list, and where each entry has its name.
var chosenNames = [...]struct{ list, name string }{
	{"name", "@this"}, {"function.name", "@this"}, {"tool.name", "@this"}, {"allowedFunctionNames", "@this"}, {"allowed_function_names", "@this"},
	{"tools", "name"}, {"allowed_tools.tools", "function.name"},
}

func (w *withholder) checkChoice(choice gjson.Result) {
	for _, place := range chosenNames {
		eachOf(choice.Get(place.list), func(entry gjson.Result) bool {
			if name := entry.Get(place.name).Str; name != "" && w.denied(name) {
				w.err = errors.New("the request tells the model to use it")
			}
			return w.err == nil
		})
	}
}

// listedNames edits a JSON string, in which Claude Code lists the tools that can be loaded, one on each line.
func (w *withholder) listedNames(text []byte) (edited []byte) {
	const lineStart = `\nmcp__`
	copied := 0
	for from := 0; ; {
		i := bytes.Index(text[from:], []byte(lineStart))
		if i < 0 {
			break
		}
		start := from + i
		from = start + len(lineStart)
		from += bytes.IndexAny(text[from:], `\"`) // the string has its closing quote
		backslashes := start - len(bytes.TrimRight(text[:start], `\`))
		isLine := backslashes%2 == 0 && (text[from] == '"' || text[from+1] == 'n') && bytes.IndexByte(text[start:from], ' ') < 0
		if isLine && w.denied(string(text[start+len(`\n`):from])) {
			edited, copied = append(edited, text[copied:start]...), from
		}
	}
	if copied == 0 {
		return nil
	}
	return append(edited, text[copied:]...)
}
