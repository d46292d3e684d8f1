package provider

import (
	"slices"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

// ToolNames lists the tools offered to the model. A hosted tool with no name is listed by its type, a remote
// MCP server by its label, and a tool in a namespace as NAMESPACE.NAME.
func (r *Request) ToolNames() []string {
	if r.tools.end > len(r.Body) {
		return nil
	}
	tools := r.Body[r.tools.start:r.tools.end]
	if !isArray(tools) { // Google takes one element in place of a list
		return appendToolNames(nil, "", tools)
	}
	var names []string
	for tool := range jsonscan.Elements(tools) {
		names = appendToolNames(names, "", tool)
	}
	return names
}

func appendToolNames(names []string, namespace string, tool []byte) []string {
	head := readTool(tool)
	name, inner := head.name, head.inner
	switch {
	case isArray(inner) && namespace == "":
		if name != "" {
			namespace = name + "."
		}
		for each := range jsonscan.Elements(inner) {
			if namespace != "" {
				names = appendToolNames(names, namespace, each)
			} else if declared := nameIn(each); declared != nil {
				names = append(names, textOf(declared))
			}
		}
	case name != "":
		names = append(names, namespace+name)
	}
	return names
}

// The members that may name a tool, and those that may list others inside it, each in order of precedence.
var (
	toolNamers  = [...]string{"name", "function", "custom", "toolSpec", "server_label", "mcp_server_name", "type"}
	toolListers = [...]string{"functionDeclarations", "function_declarations", "tools"}
)

// firstHostedNamer and those after it name a tool that the provider runs.
const firstHostedNamer = 4

type toolHead struct {
	name              string
	hosted            bool
	inner             []byte // the tools inside it
	kind, description []byte // as they are written
}

// readTool passes over a tool once, since a coding agent sends tens of kilobytes of them with every turn.
func readTool(tool []byte) (head toolHead) {
	var named []byte
	namer, lister := len(toolNamers), len(toolListers)
	for members := jsonscan.Members(tool); members.Next(); {
		key, _ := jsonscan.Text(members.Name)
		if rank := slices.Index(toolListers[:lister], string(key)); rank >= 0 {
			lister, head.inner = rank, members.Value
		}
		rank, value := slices.Index(toolNamers[:namer], string(key)), members.Value
		switch string(key) {
		case "function", "custom", "toolSpec":
			value = nameIn(value)
		case "type":
			head.kind = value
		case "description":
			head.description = value
		}
		if rank >= 0 && value != nil {
			namer, named = rank, value
		}
	}
	head.name, head.hosted = textOf(named), namer >= firstHostedNamer
	return head
}

// nameIn gives an object's name as it is written, or nil.
func nameIn(object []byte) []byte {
	for members := jsonscan.Members(object); members.Next(); {
		if key, _ := jsonscan.Text(members.Name); string(key) == "name" {
			return members.Value
		}
	}
	return nil
}

func textOf(value []byte) string {
	text, _ := jsonscan.Text(value)
	return string(text)
}

func isArray(value []byte) bool { return len(value) > 0 && value[0] == '[' }
