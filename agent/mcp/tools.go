package mcp

import (
	"slices"
	"strings"
	"time"

	"github.com/edge-governance/edge/policy"
)

// HasBareTools reports whether an app names MCP tools with no prefix that tells them from its own.
func HasBareTools(app string) bool { return bareSeparators[app] != "" }

// Tools ties the names of one caller's tools to their servers. It never changes.
type Tools struct {
	inventory *Inventory
	caller    Evidence
	// known has the folded names of the servers in the inventory and the policy, each with its entries in the inventory.
	known   map[string][]*Server
	longest int
}

// Tools takes only the app and the directory from the evidence. The policy, which may be nil, supplies more names to look for.
func (inv *Inventory) Tools(doc *policy.Document, evidence Evidence) *Tools {
	t := &Tools{inventory: inv, caller: Evidence{App: evidence.App, Directory: evidence.Directory}, known: map[string][]*Server{}}
	know := func(name string, entries ...*Server) {
		name = policy.FoldMCPName(name)
		t.known[name], t.longest = append(t.known[name], entries...), max(t.longest, len(name))
	}
	for i := range inv.Servers {
		know(inv.Servers[i].Name, &inv.Servers[i])
	}
	if doc != nil && doc.MCP != nil {
		for _, rules := range [][]policy.MCPRule{doc.MCP.Approved, doc.MCP.Denied} {
			for i := range rules {
				know(rules[i].Name)
			}
		}
	}
	return t
}

// Of gives the servers that a tool could be of, which is usually one, and its own name there.
// One that no scanned file configures has only its name.
func (t *Tools) Of(name string) (servers []policy.MCPServer, tool string) {
	rest, separator := splitPrefix(name, t.caller.App)
	if separator == "" {
		return nil, ""
	}
	server := t.serverName(rest, separator)
	if server == "" && rest != name { // the prefix says that it is some server's
		end := strings.Index(rest+separator, separator)
		server, _, _ = strings.Cut(rest[:end], ".")
	}
	if server == "" {
		return nil, ""
	}
	return t.named(server), strings.TrimPrefix(strings.TrimPrefix(rest[len(server):], separator), ".")
}

func splitPrefix(tool, app string) (rest, separator string) {
	if rest, found := strings.CutPrefix(tool, "mcp__"); found {
		return rest, "__"
	}
	if rest, found := strings.CutPrefix(tool, "mcp_"); found {
		return rest, "_"
	}
	return tool, bareSeparators[app]
}

// serverName finds the longest known name at the start of a tool's name, since a server's can hold the separator.
func (t *Tools) serverName(tool, separator string) string {
	folded := policy.FoldMCPName(tool)
	if len(folded) != len(tool) { // providers accept only ASCII names
		return ""
	}
	for end := min(len(tool), t.longest); end > 0; end-- {
		// A dot ends a namespace of tools, which Codex names after the server.
		if after := tool[end:]; strings.HasPrefix(after, separator) || separator == "__" && (after == "" || after[0] == '.') {
			if _, known := t.known[folded[:end]]; known {
				return tool[:end]
			}
		}
	}
	return ""
}

// named finds what a name means to the caller: its project's entry, else its user's, else any that could be meant.
func (t *Tools) named(name string) []policy.MCPServer {
	best, bestRank := []policy.MCPServer{{Name: name}}, unused
	for _, server := range t.known[policy.FoldMCPName(name)] {
		switch rank := server.closeness(t.caller); {
		case rank > bestRank:
			best, bestRank = append(best[:0], server.MCPServer), rank
		case rank == bestRank && rank > unused && !slices.Contains(best, server.MCPServer):
			best = append(best, server.MCPServer)
		}
	}
	return best
}

// configured lists the servers that the caller starts with.
func (t *Tools) configured() (servers []policy.MCPServer) {
	for i := range t.inventory.Servers {
		if server := &t.inventory.Servers[i]; server.closeness(t.caller) >= inEveryProject {
			servers = append(servers, server.MCPServer)
		}
	}
	return servers
}

// loadsOnDemand is for a configured server. Claude Code and Codex can leave its tools out of the list and name it in the prompt.
func (t *Tools) loadsOnDemand(server policy.MCPServer, body []byte) bool {
	return slices.Contains(t.named(server.Name), server) && mentions(body, server.Name)
}

// Hosted describes a server that a provider is asked to call.
func Hosted(name, address string) policy.MCPServer {
	server := policy.MCPServer{Name: name[:min(len(name), maxName)]}
	if id, host := identifyURL(address); len(id) <= maxName {
		server.ID, server.Host = id, host
	}
	if former, _ := identifyURLBy(address, isFormerSegment); server.ID != "" && former != server.ID {
		server.Former = former
	}
	return server
}

// RefuseHosted refuses such a server if it is blocked, or if the tools that are allowed, none meaning all, include a
// denied one. The provider lists them itself, so Edge cannot take one out.
func RefuseHosted(doc *policy.Document, server policy.MCPServer, allowed []string, key string, now time.Time) *policy.Refusal {
	rules := doc.RulesFor(server, key)
	if refusal := rules.Decide(now).Refusal; refusal != nil {
		return refusal
	}
	var refusal *policy.Refusal
	if len(allowed) == 0 {
		refusal = rules.DenyAnyTool(now)
	}
	for i := 0; i < len(allowed) && refusal == nil; i++ {
		refusal = rules.DecideTool(allowed[i], now).Refusal
	}
	if refusal != nil {
		refusal.Message += " The provider calls this server itself, so list its other tools under allowed_tools."
	}
	return refusal
}
