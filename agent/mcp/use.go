package mcp

import (
	"slices"

	"github.com/edge-governance/edge/policy"
)

// MayOfferServers reports whether any tool is named as a server's would be, so that a scan is worth making.
func (e Evidence) MayOfferServers() bool {
	return slices.ContainsFunc(e.Tools, func(tool string) bool {
		_, separator := splitPrefix(tool, e.App)
		return separator != ""
	})
}

// InUse lists the servers whose tools a call offers, or names to be loaded on demand.
func (t *Tools) InUse(call Evidence) (used []policy.MCPServer) {
	for _, name := range call.Tools {
		servers, _ := t.Of(name)
		for _, server := range servers {
			if !slices.Contains(used, server) {
				used = append(used, server)
			}
		}
	}
	for _, server := range t.configured() {
		if !slices.Contains(used, server) && t.loadsOnDemand(server, call.Body) {
			used = append(used, server)
		}
	}
	return used
}
