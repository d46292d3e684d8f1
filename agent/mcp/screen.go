package mcp

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edge-governance/edge/policy"
)

// Screen judges one caller's model calls on one key. It picks each server's rules and each tool's servers once, since
// an agent offers hundreds of tools with every turn. It is safe for concurrent use.
type Screen struct {
	tools       *Tools
	doc         *policy.Document
	key         string
	deniesTools bool
	configured  []ruledServer

	mu     sync.Mutex
	rules  map[policy.MCPServer]*policy.ServerRules
	offers map[string]offer
	kept   int
}

// maxRemembered bounds what a Screen keeps about names that come from traffic, in bytes.
const maxRemembered = 1 << 20

type ruledServer struct {
	policy.MCPServer
	rules *policy.ServerRules
}

// offer is a tool's own name, and the servers that it could be of.
type offer struct {
	tool    string
	servers []ruledServer
}

// Screen takes only the app and the directory from the evidence. The policy may be nil.
func (inv *Inventory) Screen(doc *policy.Document, caller Evidence, key string) *Screen {
	s := &Screen{tools: inv.Tools(doc, caller), doc: doc, key: key, deniesTools: doc != nil && doc.MCP.DeniesTools()}
	s.forget()
	s.configured = s.withRules(s.tools.configured())
	return s
}

func (s *Screen) forget() {
	s.rules, s.offers, s.kept = map[policy.MCPServer]*policy.ServerRules{}, map[string]offer{}, 0
}

func (s *Screen) withRules(servers []policy.MCPServer) (ruled []ruledServer) {
	for _, server := range servers {
		if s.rules[server] == nil {
			s.rules[server] = s.doc.RulesFor(server, s.key)
		}
		ruled = append(ruled, ruledServer{server, s.rules[server]})
	}
	return ruled
}

func (s *Screen) offerOf(name string) offer {
	const entrySize = 256
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.offers[name]
	if !known {
		name = strings.Clone(name) // it may be a part of a request
		servers, tool := s.tools.Of(name)
		found = offer{tool, s.withRules(servers)}
		s.offers[name] = found
		if s.kept += entrySize + len(name); s.kept > maxRemembered {
			s.forget()
		}
	}
	return found
}

// RefuseCall refuses a model call that offers the tools of a blocked server, and says which that is.
func (s *Screen) RefuseCall(call Evidence, now time.Time) (policy.MCPServer, *policy.Refusal) {
	for _, name := range call.Tools {
		for _, server := range s.offerOf(name).servers {
			if refusal := server.rules.Decide(now).Refusal; refusal != nil {
				return server.MCPServer, refusal
			}
		}
	}
	// A conversation can mention any name, so that counts only while the caller is configured with the server.
	for _, server := range s.configured {
		if refusal := server.rules.Decide(now).Refusal; refusal != nil && s.tools.loadsOnDemand(server.MCPServer, call.Body) {
			return server.MCPServer, refusal
		}
	}
	return policy.MCPServer{}, nil
}

// Concerns reports whether the call may offer a denied tool, or its reply may call one. A blocked server that is
// still starting is in no request, and an app runs its tools all the same.
func (s *Screen) Concerns(call Evidence, now time.Time) bool {
	return s.deniesTools && (len(call.Tools) == 0 || call.MayOfferServers()) ||
		slices.ContainsFunc(s.configured, func(server ruledServer) bool {
			return server.rules.Decide(now).Refusal != nil || server.rules.DenyAnyTool(now) != nil
		})
}

// RefuseTool refuses a tool that is denied, or whose server is blocked.
func (s *Screen) RefuseTool(name string, now time.Time) *policy.Refusal {
	offer := s.offerOf(name)
	for _, server := range offer.servers {
		if refusal := cmp.Or(server.rules.Decide(now).Refusal, server.rules.DecideTool(offer.tool, now).Refusal); refusal != nil {
			return refusal
		}
	}
	return nil
}
