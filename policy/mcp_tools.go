package policy

import (
	"cmp"
	"fmt"
	glob "path"
	"slices"
	"strings"
	"time"
)

const maxToolName = 256

// toolRuling is about the tools that a folded name or pattern matches.
type toolRuling struct {
	ruling
	pattern string
}

// DecideTool gives the standing of one tool, by the rules for tools alone: it is Pending, and not refused, if none
// matches. The narrowest scope wins, within it a whole name beats a pattern, and then a denial wins.
func (s *ServerRules) DecideTool(tool string, now time.Time) MCPDecision {
	if len(s.tools) == 0 {
		return MCPDecision{Standing: Pending}
	}
	tool = FoldToolName(tool)
	var named, found verdict
	for _, r := range s.tools {
		if r.pattern == tool {
			named.weigh(r.ruling, now)
		}
		if matched, _ := glob.Match(r.pattern, tool); matched { // folding leaves no character that could be an error
			found.weigh(r.ruling, now)
		}
	}
	if named.reach >= found.reach {
		found = named
	}
	return found.aboutTool(s.server, tool)
}

// DenyAnyTool refuses a server whose tools cannot be seen one by one, if one of them is denied.
func (s *ServerRules) DenyAnyTool(now time.Time) *Refusal {
	for _, r := range s.tools {
		if r.standing != Denied {
			continue
		}
		if refusal := s.DecideTool(r.pattern, now).Refusal; refusal != nil {
			return refusal
		}
	}
	return nil
}

func (v verdict) aboutTool(server MCPServer, tool string) MCPDecision {
	decision := MCPDecision{Standing: cmp.Or(v.standing, Pending)}
	if v.standing == Denied {
		decision.Refusal = &Refusal{Cause: CauseMCP, Message: fmt.Sprintf("Edge blocked the tool %.80q of the MCP server %.80q: %s", tool, server.Name, v.reason())}
	}
	return decision
}

// FoldToolName is FoldMCPName for a tool, or for a pattern in which * stands for any text.
func FoldToolName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '*' {
			return r
		}
		return foldMCPRune(r)
	}, name)
}

func checkTool(c *checker, tool string) {
	switch {
	case strings.HasPrefix(strings.ToLower(tool), "mcp__"):
		c.failf("tool", "give the tool's own name, without mcp__ and its server's name; `edge mcp tools` lists them")
	case len(tool) > maxToolName || strings.ContainsAny(tool, ", \t\n?[]|"):
		c.failf("tool", "%.80q is not a tool's name; give one name, in which * stands for any text", tool)
	}
}

// DeniesTools reports whether the rules, which may be nil, deny any single tool.
func (r *MCPRules) DeniesTools() bool {
	return r != nil && slices.ContainsFunc(r.Denied, func(rule MCPRule) bool { return rule.Tool != "" })
}

// ToolStanding is what comes of a tool: its server's standing, unless the server passes and a rule is about the tool.
func (d *Document) ToolStanding(server MCPServer, tool, key string, now time.Time) (_ Standing, blocked bool) {
	rules := d.RulesFor(server, key)
	decision := rules.Decide(now)
	if own := rules.DecideTool(tool, now); own.Standing == Denied || own.Standing == Approved && decision.Refusal == nil {
		decision = own
	}
	return decision.Standing, decision.Refusal != nil
}

// RuledTools lists the tools and patterns that rules for the server name, in any scope.
func (d *Document) RuledTools(server MCPServer) (tools []string) {
	if d == nil || d.MCP == nil {
		return nil
	}
	for _, rule := range d.MCP.about(server) {
		if rule.Tool != "" && !slices.Contains(tools, rule.Tool) {
			tools = append(tools, rule.Tool)
		}
	}
	return tools
}
