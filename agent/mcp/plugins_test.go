package mcp

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge-governance/edge/agent/toolhome"
)

func TestPluginsAndMovedFoldersAreFollowed(t *testing.T) {
	home := homeWith(t, map[string]string{
		".claude.json":       `{"mcpServers": {"usual": {"command": "npx usual"}}}`,
		"work/.claude.json":  `{"mcpServers": {"a": {"command": "npx a"}}}`,
		"work/settings.json": `{"enabledPlugins": {"kit@shop": true, "old@shop": false}}`,
		"work/plugins/installed_plugins.json": `{"plugins": {
			"kit@shop": [{"installPath": "HOME/kit/1.0"}], "old@shop": {"installPath": "HOME/old"}, "gone@shop": [{"installPath": "HOME/gone"}]}}`,
		"kit/1.0/.claude-plugin/plugin.json":           `{"name": "kit", "mcpServers": ["./more.json", "../../.claude.json", {"b": {"command": "npx b"}}]}`,
		"kit/1.0/more.json":                            `{"mcpServers": {"c": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/c.js", "hunter2"]}}}`,
		"old/.mcp.json":                                `{"d": {"command": "npx d"}}`,
		"cx/config.toml":                               "mcp_servers.e.command = 'npx e'",
		"cx/plugins/cache/shop/kit/1/.mcp.json":        `{"mcpServers": {"f": {"command": "npx f"}}}`,
		"cx/plugins/cache/shop/kit/2/.mcp.json":        `{"mcpServers": {"f": {"command": "npx f@2"}}}`,
		"g/.gemini/extensions/x/gemini-extension.json": `{"mcpServers": {"g": {"command": "node", "args": ["${extensionPath}${/}g.js"]}}}`,
		"cp/installed-plugins/shop/kit/.mcp.json":      `{"mcpServers": {"h": {"command": "npx h"}}}`,
		"own.json":               `{"mcp": {"i": {"command": ["npx", "i"]}}}`,
		"xdg/Code/User/mcp.json": `{"servers": {"j": {"command": "npx j"}}}`,
		".config/Claude/Claude Extensions/k/manifest.json": `{"name": "k", "server": {"mcp_config": {"command": "node", "args": ["${__dirname}/k.js"]}}}`,
		"run.json": `{"mcpServers": {"l": {"command": "npx l"}}}`,
	})
	env := toolhome.Environment{Home: home, Directory: home, Variables: []string{
		"CLAUDE_CONFIG_DIR=" + filepath.Join(home, "work"), "CODEX_HOME=cx", "GEMINI_CLI_HOME=g", "COPILOT_HOME=cp", "OPENCODE_CONFIG=own.json", "XDG_CONFIG_HOME=xdg",
	}}
	s := newScanner(home, nil)
	s.readArguments(env, []string{"claude", "-p", "hunter2", "--mcp-config", "run.json"})
	inv := s.scan(nil, []toolhome.Environment{env})
	want := []string{
		"a claude-code npm:a", "e codex npm:e", "f codex npm:f", "g gemini-cli command:node x/g.js", "h copilot-cli npm:h", "i opencode npm:i",
		"j vscode npm:j", "k claude-desktop command:node k/k.js", "l claude-code npm:l in " + filepath.Base(home),
		"plugin:kit:b claude-code npm:b", "plugin:kit:c claude-code command:node kit@shop/c.js", "plugin:old:d claude-code npm:d (off)",
	}
	if got := summary(inv, home); !slices.Equal(got, want) || len(inv.Warnings) > 0 {
		t.Errorf("got:\n%s\n%v", strings.Join(got, "\n"), inv.Warnings)
	}
	noSecretIn(t, inv)

	for rule, tool := range map[string]string{
		"b": "mcp__plugin_kit_b__x", "plugin_kit_b": "mcp__plugin_kit_b__x", "{id: 'npm:b'}": "mcp__plugin_kit_b__x",
		"{id: 'npm:d'}": "mcp__plugin_old_d__x", "unlisted": "mcp__plugin_kit_unlisted__x",
	} {
		call := Evidence{App: "claude-code", Tools: []string{tool}}
		if _, refusal := inv.Screen(parse(t, "mcp: {denied: ["+rule+"]}"), call, "").RefuseCall(call, time.Now()); refusal == nil {
			t.Errorf("a denial of %s lets %s pass", rule, tool)
		}
	}
}
