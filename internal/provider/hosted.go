package provider

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// HostedServer is an MCP server that the provider is asked to call itself.
type HostedServer struct {
	Name, URL string
	// Tools are those that the request allows, or none if it allows all.
	Tools []string
}

// HostedServers lists the request's. Until it is asked, the calls in a Responses reply have only their server's name.
func (r *Request) HostedServers() (servers []HostedServer, err error) {
	if r.hosted == nil && r.Format != Anthropic && r.tools.end <= len(r.Body) {
		if tools := r.Body[r.tools.start:r.tools.end]; bytes.Contains(tools, []byte(`_label"`)) {
			err = r.readHosted(tools)
		}
	}
	return r.hosted, err
}

// readHosted takes Anthropic's mcp_servers, or the tools of a Responses request. After an error it has added none.
func (r *Request) readHosted(list []byte) error {
	hosted, count := r.hosted, &r.hostedCount
	keep := func(text gjson.Result) string { // and not the whole entry with it
		count.bytes += len(text.Str)
		return strings.Clone(text.Str)
	}
	eachOf(gjson.ParseBytes(list), func(entry gjson.Result) bool {
		if kind := entry.Get("type").Str; kind != "mcp" && kind != "url" {
			return true
		}
		server := HostedServer{Name: keep(firstOf(entry, "server_label", "name")), URL: keep(firstOf(entry, "server_url", "url"))}
		if allowed := firstOf(entry, "allowed_tools.tool_names", "allowed_tools", "tool_configuration.allowed_tools"); allowed.IsArray() {
			eachOf(allowed, func(tool gjson.Result) bool {
				server.Tools = append(server.Tools, keep(tool))
				return count.add(0)
			})
		}
		hosted = append(hosted, server)
		return count.add(0)
	})
	if count.err() == nil {
		r.hosted = hosted
	}
	return count.err()
}
