package load

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/goccy/go-yaml"
)

var company = flag.Int("company", 0, "add this many of each kind of rule to the policy, ten times as many keys, and a tenth as many MCP servers")

// toolsOfAServer is usual for the MCP servers of issue trackers and code hosts.
const toolsOfAServer = 10

func companyServers() (names []string) {
	for i := range *company / 10 {
		names = append(names, fmt.Sprint("Team-Server-", i))
	}
	return names
}

// mcpSettings configures the approved servers, as Claude Code does.
func mcpSettings() string {
	servers := object{"notes": object{"command": "notes-server"}}
	for _, name := range companyServers() {
		servers[name] = object{"command": "npx", "args": []string{"@acme/" + name}}
	}
	return string(must(json.Marshal(object{"mcpServers": servers})))
}

// companyPolicy is everythingOn, with the rules that a company gathers. None of them refuses the benchmarks' calls.
func companyPolicy() string {
	var policy object
	if err := yaml.Unmarshal(fmt.Appendf(nil, everythingOn, must(os.Executable())), &policy); err != nil {
		panic(err)
	}
	add := func(to any, list string, entry any) {
		entries, _ := to.(object)[list].([]any)
		to.(object)[list] = append(entries, entry)
	}
	apps, mcp, laptop, sites := policy["apps"], policy["mcp"], policy["keys"].([]any)[0], object{}
	for i := range *company {
		team, daily := fmt.Sprint("team-", i), []object{{"max_limit": 100, "reset_duration": "1d"}}
		add(policy, "teams", object{"name": team, "customer": "acme", "budgets": daily})
		for j := range 10 {
			add(policy, "keys", object{"name": fmt.Sprint("key-", i, "-", j), "team": team, "budgets": daily})
		}
		add(apps, "approved", object{"name": "codex", "team": team, "version": fmt.Sprint(">=0.", i)})
		add(apps, "denied", object{"path": fmt.Sprint("/opt/tools/agent-", i)})
		add(sites, "blocked", fmt.Sprintf("chat-%d.example.com", i))
		add(mcp, "approved", object{"name": fmt.Sprint("Team-Server-", i)})
		add(mcp, "approved", object{"name": "notes", "team": team})
		add(mcp, "denied", object{"id": fmt.Sprint("npm:@scraper/server-", i)})
		add(mcp, "denied", object{"name": fmt.Sprint("Team-Server-", i), "tool": "delete_*"})
		add(policy, "hosts", object{"host": fmt.Sprintf("llm-%d.example.com", i), "provider": "acme", "format": "openai"})
		if i%10 == 0 {
			add(laptop, "denied_models", fmt.Sprintf("*-preview-%d*", i))
			add(laptop, "model_limits", object{"model": fmt.Sprintf("claude-opus-%d*", i), "budgets": daily})
			add(policy["guard"], "patterns", object{"name": fmt.Sprint("token-", i), "regex": fmt.Sprintf("acme%d_[a-z0-9]{32}", i)})
		}
		apps.(object)["sites"] = sites
	}
	return string(must(yaml.Marshal(policy)))
}
