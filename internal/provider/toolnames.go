package provider

import (
	"fmt"
	"slices"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

// A request's tools are bounded, since a list takes many times the memory of its text.
const (
	maxTools     = 20_000
	maxToolBytes = 4 << 20
)

var errTooManyTools = fmt.Errorf("the request lists more than %d tools or servers, or %d MB of their names", maxTools, maxToolBytes>>20)

// toolCount is what has been listed so far.
type toolCount struct{ tools, bytes int }

// add reports whether one more fits.
func (c *toolCount) add(bytes int) bool {
	c.tools, c.bytes = c.tools+1, c.bytes+bytes
	return c.err() == nil
}

func (c *toolCount) err() error {
	if c.tools > maxTools || c.bytes > maxToolBytes {
		return errTooManyTools
	}
	return nil
}

// ToolNames lists the tools offered to the model. A hosted tool with no name is listed by its type, a remote
// MCP server by its label, and a tool in a namespace as NAMESPACE.NAME. With an error, the list is only their start.
func (r *Request) ToolNames() ([]string, error) {
	if r.tools.end > len(r.Body) {
		return nil, nil
	}
	var list toolList
	tools := r.Body[r.tools.start:r.tools.end]
	if !isArray(tools) { // Google takes one element in place of a list
		list.read("", tools)
	}
	for tool := range jsonscan.Elements(tools) {
		if list.read("", tool); list.count.err() != nil {
			break
		}
	}
	return list.names, list.count.err()
}

type toolList struct {
	names []string
	count toolCount
}

func (l *toolList) add(namespace, name string) {
	if l.count.add(len(namespace) + len(name)) {
		l.names = append(l.names, namespace+name)
	}
}

func (l *toolList) read(namespace string, tool []byte) {
	switch head := readTool(tool); {
	case isArray(head.inner) && namespace == "":
		if head.name != "" {
			namespace = head.name + "."
		}
		for each := range jsonscan.Elements(head.inner) {
			if namespace != "" {
				l.read(namespace, each)
			} else if declared := nameIn(each); declared != nil {
				l.add("", textOf(declared))
			}
		}
	case head.name != "":
		l.add(namespace, head.name)
	}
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
