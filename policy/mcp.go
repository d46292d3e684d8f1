package policy

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
)

// CauseMCP refuses a call that offers a blocked MCP server's tools, or a connection to its host.
const CauseMCP Cause = "mcp_blocked"

// MCPRules says which MCP servers may be used.
type MCPRules struct {
	Pending  string      `json:"pending,omitempty" enum:"report,block" doc:"What happens to a server that no rule matches. The default is report."`
	Approved []MCPRule   `json:"approved,omitempty" doc:"Servers and tools that may be used."`
	Denied   []MCPRule   `json:"denied,omitempty" doc:"Servers and tools that are refused."`
	Configs  []MCPConfig `json:"configs,omitempty" doc:"More files in which servers are configured."`
}

// MCPRule matches a server when every field that is set matches. A bare string in a file is a Name.
type MCPRule struct {
	Name  string `json:"name,omitempty" doc:"What the user's configuration calls the server."`
	ID    string `json:"id,omitempty" doc:"What runs, whatever it is called, such as npm:PACKAGE."`
	Host  string `json:"host,omitempty" case:"lower" doc:"A remote server's host, or a parent domain."`
	Tool  string `json:"tool,omitempty" doc:"Applies the rule to this tool of the server only. * stands for any text."`
	Terms `yaml:",inline"`
}

// MCPConfig is a place where an app keeps its MCP servers.
type MCPConfig struct {
	App  string `json:"app" case:"lower" doc:"The app that reads the file."`
	Path string `json:"path" doc:"A pattern that starts with ~/, $APP/, $TOOL/, a variable or a root. Any other is inside a project."`
	Key  string `json:"key,omitempty" doc:"The top-level key that holds the servers. The default is mcpServers."`
}

// MCPServer is what rules see of an MCP server.
type MCPServer struct {
	Name string `json:"name"`
	// ID says what runs, whatever the user called it: npm:PACKAGE, url:HOST/PATH and so on.
	// It is empty for a server known only from the names of its tools.
	ID   string `json:"id,omitempty"`
	Host string `json:"host,omitempty"`
	// Former is the ID that version 1 gives it, where that differs. Unrelated servers can share one.
	Former string `json:"former_id,omitempty"`
}

// MCPParts joins the parts of the ID of a server that runs several things.
const MCPParts = " + "

// MCPDecision is a policy's answer about one MCP server.
type MCPDecision struct {
	Standing Standing
	// Refusal is nil unless the server is blocked.
	Refusal *Refusal
	// Why is the clause of Refusal that gives the reason, with a denial's note.
	Why string
}

// ServerRules are the rules that are about one MCP server and reach one key. They never change.
type ServerRules struct {
	server  MCPServer
	whole   []ruling
	tools   []toolRuling
	blocks  bool // a pending server is refused
	inFleet bool
}

// RulesFor picks a server's rules for the named key. A nil document has none.
func (d *Document) RulesFor(server MCPServer, key string) *ServerRules {
	picked := &ServerRules{server: server}
	if d == nil || d.MCP == nil {
		return picked
	}
	picked.blocks, picked.inFleet = d.MCP.Pending == "block", d.InFleet
	scope := d.scopeOf(key)
	for standing, rule := range d.MCP.about(server) {
		switch r := (ruling{standing, &rule.Terms, scope.narrowness(&rule.Terms)}); {
		case r.reach == 0:
		case rule.Tool == "":
			picked.whole = append(picked.whole, r)
		default:
			picked.tools = append(picked.tools, toolRuling{r, FoldToolName(rule.Tool)})
		}
	}
	return picked
}

// DecideMCP gives a server's standing on the named key. A nil document has no rules.
func (d *Document) DecideMCP(server MCPServer, key string, now time.Time) MCPDecision {
	return d.RulesFor(server, key).Decide(now)
}

// Decide gives the standing of the server as a whole.
func (s *ServerRules) Decide(now time.Time) MCPDecision {
	var found verdict
	for _, r := range s.whole {
		found.weigh(r, now)
	}
	server := s.server
	decision := MCPDecision{Standing: cmp.Or(found.standing, Pending)}
	if decision.Standing == Denied || decision.Standing == Pending && s.blocks {
		advice := "ask your administrator to approve it"
		switch {
		case decision.Standing == Denied:
		case s.inFleet:
			advice = fmt.Sprintf("ask for it with `edge mcp request %s`", pastable(server.Name))
		default:
			advice = fmt.Sprintf("run `edge mcp approve %s` if the policy is yours", pastable(server.Name))
		}
		decision.Why = found.reason()
		decision.Refusal = &Refusal{Cause: CauseMCP, Message: fmt.Sprintf(
			"Edge blocked the MCP server %q: %s Remove or disable that server (`edge mcp` shows where it is set up) "+
				"and restart the app, or %s.", cmp.Or(server.Name, server.Host), found.reason(), advice)}
	}
	return decision
}

// about gives the rules that match a server, in any scope: the denials, and then the approvals.
func (r *MCPRules) about(server MCPServer) iter.Seq2[Standing, *MCPRule] {
	return func(yield func(Standing, *MCPRule) bool) {
		folded := FoldMCPName(server.Name)
		each := func(standing Standing, rules []MCPRule) bool {
			for i := range rules {
				if rules[i].matches(&server, folded, standing) && !yield(standing, &rules[i]) {
					return false
				}
			}
			return true
		}
		_ = each(Denied, r.Denied) && each(Approved, r.Approved)
	}
}

// includes reports whether a denial of id reaches the server: by its former ID, or by one of the things that it runs.
func (s MCPServer) includes(id string) bool {
	for part := range strings.SplitSeq(s.ID, MCPParts) {
		if len(part) >= len(id) && strings.EqualFold(part[:len(id)], id) && (len(part) == len(id) || part[len(id)] == ' ') {
			return true
		}
	}
	return strings.EqualFold(id, s.Former)
}

// InPluginAs reports whether the server is from a plugin that gives it this name. Claude Code calls it plugin:PLUGIN:NAME.
func (s MCPServer) InPluginAs(name string) bool {
	if rest, found := strings.CutPrefix(s.Name, "plugin:"); found {
		_, own, _ := strings.Cut(rest, ":")
		return FoldMCPName(own) == FoldMCPName(name)
	}
	return strings.HasPrefix(s.Name, "plugin_") && strings.HasSuffix(FoldMCPName(s.Name), "_"+FoldMCPName(name))
}

// matches takes an approval at its word, and lets a denial reach further.
func (r *MCPRule) matches(server *MCPServer, foldedName string, standing Standing) bool {
	denial := standing == Denied
	return (r.Name == "" || foldsTo(r.Name, foldedName) || denial && server.InPluginAs(r.Name)) &&
		(r.ID == "" || strings.EqualFold(r.ID, server.ID) || denial && server.includes(r.ID)) &&
		(r.Host == "" || CoveringDomain([]string{r.Host}, server.Host) != "")
}

// FoldMCPName removes the differences that agents introduce when they build tool names from a server's name.
func FoldMCPName(name string) string { return strings.Map(foldMCPRune, name) }

func foldMCPRune(r rune) rune {
	if r = unicode.ToLower(r); 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

// foldsTo spares a copy of each rule's name, for each server.
func foldsTo(name, folded string) bool {
	for _, r := range name {
		if folded == "" || foldMCPRune(r) != rune(folded[0]) {
			return false
		}
		folded = folded[1:]
	}
	return folded == ""
}

var mcpIDKinds = []string{"npm", "pypi", "image", "url", "command"}

func isMCPID(text string) bool {
	kind, _, found := strings.Cut(text, ":")
	return found && slices.Contains(mcpIDKinds, kind)
}

func (r *MCPRule) check(c *checker) {
	switch {
	case r.Name+r.ID+r.Host == "":
		c.failf("", "the rule names no server; give it a name, id or host")
	case isMCPID(r.Name):
		c.failf("", "this is an id, not a name; write {id: %.200q}", r.Name)
	case r.ID != "" && !isMCPID(r.ID):
		c.failf("id", "%.80q is not a server's id; copy one from `edge mcp`, such as npm:PACKAGE", r.ID)
	case r.Host != "":
		checkDomain(c, "host", r.Host)
	}
	checkTool(c, r.Tool)
}

// CanBlock reports whether the rules, which may be nil, could refuse any server or tool.
func (r *MCPRules) CanBlock() bool { return r != nil && (len(r.Denied) > 0 || r.Pending == "block") }
