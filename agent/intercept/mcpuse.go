package intercept

import (
	"bytes"
	"maps"
	"sync"
	"time"

	"github.com/edge-governance/edge/agent/authority"
	"github.com/edge-governance/edge/agent/mcp"
	"github.com/edge-governance/edge/agent/process"
	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/policy"
)

// mcpUseInterval is how often one process's calls are looked at for the servers that they use.
const mcpUseInterval = time.Minute

// mcpSamples holds when each process was last looked at.
type mcpSamples struct {
	mu   sync.Mutex
	last map[process.Process]time.Time
}

func (s *mcpSamples) due(caller process.Process, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.Sub(s.last[caller]) >= mcpUseInterval
}

func (s *mcpSamples) taken(caller process.Process, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last = map[process.Process]time.Time{}
	}
	maps.DeleteFunc(s.last, func(_ process.Process, at time.Time) bool { return now.Sub(at) >= mcpUseInterval })
	s.last[caller] = now
}

// noteServersInUse tells the inventory which servers and tools a call offers. Files are read off the call's path.
func (c *connection) noteServersInUse(request *provider.Request, current *authority.Policy) {
	if current.Supplier != authority.Fleet {
		return
	}
	caller, now := c.owner(), time.Now()
	if !c.handler.mcpSamples.due(caller, now) {
		return
	}
	names, _ := request.ToolNames() // a sample may be a part
	call := mcp.Evidence{App: c.App().Name, Tools: names}
	if len(call.Tools) == 0 { // agents make such calls for titles, and one must not stand for the turn that follows
		return
	}
	c.handler.mcpSamples.taken(caller, now)
	if bytes.Contains(request.Body, []byte("mcp__")) {
		call.Body = bytes.Clone(request.Body)
	} else if !call.MayOfferServers() {
		return
	}
	go func() {
		servers, directory := c.handler.mcpScans.of(caller, current, mcpScanLife).result()
		call.Directory = directory
		tools, offered := servers.Tools(current.Document, call), map[policy.MCPServer][]string{}
		for _, name := range call.Tools {
			owners, tool := tools.Of(name)
			for _, server := range owners {
				offered[server] = append(offered[server], tool)
			}
		}
		for _, server := range tools.InUse(call) {
			c.handler.Findings.NoteServer(c.user, server, call.App, now, offered[server]...)
		}
	}()
}

// ToolsCalled counts the calls of MCP tools, off the call's path.
func (c *connection) ToolsCalled(calls []provider.ToolCall) {
	go func() {
		current, app, now := c.handler.Authority.Current(), c.App().Name, time.Now()
		servers, directory := c.handler.mcpScans.of(c.owner(), current, mcpScanLife).result()
		tools := servers.Tools(current.Document, mcp.Evidence{App: app, Directory: directory})
		for _, call := range calls {
			if call.Server != nil {
				c.handler.Findings.NoteToolCall(c.user, mcp.Hosted(call.Server.Name, call.Server.URL), app, call.Name, now)
			} else if owners, tool := tools.Of(call.Name); len(owners) > 0 {
				c.handler.Findings.NoteToolCall(c.user, owners[0], app, tool, now)
			}
		}
	}()
}
