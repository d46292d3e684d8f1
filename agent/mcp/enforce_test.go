package mcp

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"
	"weak"
)

func sample(t testing.TB) (inv *Inventory, home string) {
	home = homeWith(t, map[string]string{
		".claude.json": `{"mcpServers": {"my-srv": {"command": "npx user"}, "my-srv__b": {"command": "npx b"},
			"far": {"url": "https://far.example/mcp"}, "near": {"url": "http://localhost:3000/mcp"},
			"one": {"url": "https://shared.example/mcp"}, "two": {"url": "https://shared.example/sse"}}, "projects": {"HOME/p": {}}}`,
		"p/.mcp.json":                    `{"mcpServers": {"my-srv": {"command": "npx project"}}}`,
		".codex/config.toml":             "mcp_servers.my-srv.command = 'npx codex'",
		".gemini/settings.json":          `{"mcpServers": {"my srv": {"command": "npx gemini"}}}`,
		".config/opencode/opencode.json": `{"mcp": {"my-srv": {"command": "npx opencode"}}}`,
		".copilot/mcp-config.json":       `{"mcpServers": {"my-srv": {"command": "npx copilot"}, "web": {"command": "npx web"}}}`,
	})
	return Scan(nil, home), home
}

func TestOfferedFollowsEachAgentsNaming(t *testing.T) {
	inv, home := sample(t)
	doc := parse(t, "mcp: {denied: [only_in_policy]}")
	for _, c := range []struct{ app, folder, tools, want string }{
		{"claude-code", "p2", "Bash mcp__my-srv__a mcp__my-srv__c", "npm:user"},
		{"claude-code", "p/src", "mcp__my-srv__a", "npm:project"},
		{"claude-code", "", "mcp__my-srv__a", "npm:user npm:project"},
		{"claude-code", "p2", "mcp__my-srv__b__tool", "npm:b"},
		{"claude-code", "p2", "my-srv_a far-b", ""},
		{"claude-code", "p2", "mcp__claude_ai_Mail__send", "claude_ai_Mail"},
		{"codex", "", "mcp__my_srv__a", "npm:codex"},
		{"codex", "", "mcp__my_srv.a mcp__new.a", "npm:codex new"},
		{"gemini-cli", "", "read_file mcp_my_srv_a_b mcp_only_in_policy_a", "npm:gemini only_in_policy"},
		{"opencode", "", "apply_patch my-srv_a", "npm:opencode"},
		{"copilot-cli", "", "web_fetch my-srv-a_b", "npm:copilot"},
		{"other:script.js", "", "mcp__far__a", "url:far.example/mcp"},
	} {
		call := Evidence{App: c.app, Tools: strings.Fields(c.tools)}
		if c.folder != "" {
			call.Directory = filepath.Join(home, c.folder)
		}
		var got []string
		for _, server := range inv.Tools(doc, call).InUse(call) {
			if server.ID == "" {
				server.ID = server.Name
			}
			got = append(got, server.ID)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v offers %q", c, got)
		}
	}
}

func TestRefuseCallNamesTheServer(t *testing.T) {
	inv, home := sample(t)
	call := Evidence{App: "claude-code", Directory: home, Tools: []string{"mcp__my-srv__a"}}
	for rules, refused := range map[string]bool{
		"{denied: [{id: 'npm:user'}]}":                   true,
		"{denied: [My-Srv]}":                             true,
		"{denied: [{id: 'npm:project'}, far]}":           false,
		"{pending: block}":                               true,
		"{pending: block, approved: [{id: 'npm:user'}]}": false,
	} {
		_, refusal := inv.Screen(parse(t, "mcp: "+rules), call, "").RefuseCall(call, time.Now())
		if (refusal != nil) != refused || refused && !strings.Contains(refusal.Message, `"my-srv"`) {
			t.Errorf("%s gives %v", rules, refusal)
		}
	}
	if _, refusal := inv.Screen(nil, call, "").RefuseCall(call, time.Now()); refusal != nil {
		t.Errorf("no policy gives %v", refusal)
	}
}

func TestServerNamedOnlyInThePromptIsRefusedWhileItIsConfigured(t *testing.T) {
	inv, home := sample(t)
	doc := parse(t, "mcp: {denied: [{id: 'npm:user'}, {id: 'npm:codex'}, removed]}")
	for _, c := range []struct {
		app, folder, body string
		refused           bool
	}{
		{"claude-code", "", `"Read\nmcp__far__a\nmcp__my-srv__a\n"`, true},
		{"codex", "", `"- mcp__my_srv\n- other"`, true},
		{"codex", "", `"- mcp__my_srv2\n- mcp__my_srv_b\n- my_srv mcp__"`, false},
		{"claude-code", "p", `"mcp__my-srv__a"`, false}, // the project's own server has that name
		{"claude-code", "", `"mcp__removed__a"`, false},
		{"other:curl", "", `"mcp__my-srv__a"`, false},
	} {
		call := Evidence{App: c.app, Directory: filepath.Join(home, c.folder), Body: []byte(c.body)}
		if _, refusal := inv.Screen(doc, call, "").RefuseCall(call, time.Now()); (refusal != nil) != c.refused {
			t.Errorf("%+v gives %v", c, refusal)
		}
	}
}

func TestRefuseHostSparesWhatElseLivesThere(t *testing.T) {
	inv, _ := sample(t)
	doc := parse(t, "mcp: {pending: block, denied: [far, near, one, {host: bad.example}]}")
	for host, refused := range map[string]bool{
		"far.example": true, "FAR.example.": true, "mcp.bad.example": true,
		"notbad.example": false, "localhost": false, "shared.example": false,
	} {
		if refusal := inv.RefuseHost(doc, host, func() string { return "" }, time.Now()); (refusal != nil) != refused {
			t.Errorf("%s gives %v", host, refusal)
		}
	}
}

func TestAScreenKeepsNoRequestAlive(t *testing.T) {
	inv, home := sample(t)
	screen := inv.Screen(parse(t, "mcp: {denied: [far]}"), Evidence{Directory: home}, "")
	request := "mcp__far__wipe" + strings.Repeat(" ", 1<<20)
	text := weak.Make(unsafe.StringData(request))
	refusal := screen.RefuseTool(request[:len("mcp__far__wipe")], time.Now())
	if runtime.GC(); refusal == nil || text.Value() != nil {
		t.Errorf("the refusal is %v, and the request is kept: %v", refusal, text.Value() != nil)
	}
	runtime.KeepAlive(screen)
}

func BenchmarkRefuseCall(b *testing.B) {
	inv, home := sample(b)
	doc, call := parse(b, "mcp: {denied: [far]}"), Evidence{App: "claude-code", Directory: home}
	for i := range 50 {
		call.Tools = append(call.Tools, fmt.Sprint("Tool", i), fmt.Sprint("mcp__my-srv__tool", i))
	}
	for b.Loop() {
		if _, refusal := inv.Screen(doc, call, "").RefuseCall(call, time.Time{}); refusal != nil {
			b.Fatal("refused")
		}
	}
}

func TestDeniedHostsComeFromHostsAndIDs(t *testing.T) {
	doc := parse(t, `mcp: {approved: [{host: ok.example}], denied: [scrape, {host: a.example}, {id: "url:b.example:8443/*/mcp"},
  {id: "url:localhost:3000/mcp"}, {id: "npm:c.example"}]}`)
	if got := strings.Join(DeniedHosts(doc), " "); got != "a.example b.example" {
		t.Errorf("got %q", got)
	}
}
