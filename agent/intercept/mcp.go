package intercept

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge-governance/edge/agent/apps"
	"github.com/edge-governance/edge/agent/authority"
	"github.com/edge-governance/edge/agent/mcp"
	"github.com/edge-governance/edge/agent/process"
	"github.com/edge-governance/edge/internal/govern"
	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/policy"
)

const (
	// mcpScanLife is how long a list of servers lets traffic pass. Tools read their files as they start, and so does a scan.
	mcpScanLife = 30 * time.Second
	// mcpRefusalLife is how long it can refuse, so that removing a server works at once and retries cost little.
	mcpRefusalLife = 200 * time.Millisecond
)

// mcpScans holds recent lists of MCP servers: one for each calling process, and one for each user.
type mcpScans struct {
	mu     sync.Mutex
	recent map[process.Process]*mcpScan
}

type mcpScan struct {
	under *authority.Policy
	began time.Time
	// result runs the scan once, outside the lock, and gives the caller's working directory too.
	result func() (*mcp.Inventory, string)
	screen atomic.Pointer[keyedScreen]
}

// keyedScreen is the latest that a scan was asked for. A process seldom changes its key.
type keyedScreen struct {
	*mcp.Screen
	app, key string
}

func (s *mcpScan) screenFor(app, key string) *mcp.Screen {
	latest := s.screen.Load()
	if latest == nil || latest.app != app || latest.key != key {
		servers, directory := s.result()
		latest = &keyedScreen{servers.Screen(s.under.Document, mcp.Evidence{App: app, Directory: directory}, key), app, key}
		s.screen.Store(latest)
	}
	return latest.Screen
}

func (s *mcpScans) of(caller process.Process, under *authority.Policy, maxAge time.Duration) *mcpScan {
	s.mu.Lock()
	defer s.mu.Unlock()
	if scan := s.recent[caller]; scan != nil && scan.under == under && time.Since(scan.began) < maxAge {
		return scan
	}
	if s.recent == nil {
		s.recent = map[process.Process]*mcpScan{}
	}
	maps.DeleteFunc(s.recent, func(_ process.Process, scan *mcpScan) bool { return time.Since(scan.began) > mcpScanLife })
	s.recent[caller] = &mcpScan{under: under, began: time.Now(), result: sync.OnceValues(func() (*mcp.Inventory, string) {
		return mcp.ScanFor(under.Document, apps.HomeOf(caller.User), caller)
	})}
	return s.recent[caller]
}

// refuse judges by the caller's list of servers, and makes sure of a refusal with a fresh one.
func (s *mcpScans) refuse(caller process.Process, under *authority.Policy, judge func(*mcpScan) *policy.Refusal) *policy.Refusal {
	if judge(s.of(caller, under, mcpScanLife)) == nil {
		return nil
	}
	return judge(s.of(caller, under, mcpRefusalLife))
}

// ScreenTools refuses a model call that offers a blocked server's tools. It also notes the servers in use.
func (c *connection) ScreenTools(request *provider.Request) (govern.ToolScreen, *policy.Refusal) {
	current := c.handler.Authority.Current()
	request.BareTools = mcp.HasBareTools(c.App().Name)
	if current.Document == nil {
		return nil, nil
	}
	c.noteServersInUse(request, current)
	if !current.Document.MCP.CanBlock() {
		return nil, nil
	}
	app, key := c.Names()
	now := time.Now()
	names, tooMany := request.ToolNames()
	hostedServers, tooManyHosted := request.HostedServers()
	if err := cmp.Or(tooMany, tooManyHosted); err != nil {
		return nil, &policy.Refusal{Cause: policy.CauseTooLarge, Message: fmt.Sprintf("The MCP rules cannot be applied, since %v.", err)}
	}
	for _, hosted := range hostedServers {
		server := mcp.Hosted(hosted.Name, hosted.URL)
		if refusal := mcp.RefuseHosted(current.Document, server, hosted.Tools, key, now); refusal != nil {
			c.handler.Findings.NoteServer(c.user, server, app, now)
			return nil, refusal
		}
	}
	call := mcp.Evidence{App: app, Tools: names, Body: request.Body}
	if len(call.Tools) == 0 && !bytes.Contains(call.Body, []byte("mcp__")) {
		return nil, nil
	}
	var blocked policy.MCPServer
	var screen *mcp.Screen
	refusal := c.handler.mcpScans.refuse(c.owner(), current, func(scan *mcpScan) (refusal *policy.Refusal) {
		screen = scan.screenFor(app, key)
		blocked, refusal = screen.RefuseCall(call, now)
		return refusal
	})
	if refusal != nil {
		c.handler.Findings.NoteServer(c.user, blocked, app, now)
		return nil, refusal
	}
	if !screen.Concerns(call, now) {
		return nil, nil
	}
	return func(name string) *policy.Refusal { return screen.RefuseTool(name, now) }, nil
}

// RefuseServer refuses a connection to a denied remote server. The target must not be an AI host.
func (c *connection) RefuseServer() *policy.Refusal {
	current := c.handler.Authority.Current()
	if current.Document == nil { // it has gone since the rules asked
		return nil
	}
	key := func() string { return c.handler.Authority.KeyOf(c.user, c.App().Name) }
	return c.handler.mcpScans.refuse(process.Process{User: c.user}, current, func(scan *mcpScan) *policy.Refusal {
		servers, _ := scan.result()
		return servers.RefuseHost(current.Document, c.target.Host, key, time.Now())
	})
}
