package mcp

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edge-governance/edge/policy"
)

func idOf(line string) string {
	words := splitLine(line)[0]
	arguments := make([]any, len(words)-1)
	for i, word := range words[1:] {
		arguments[i] = word
	}
	id, _ := identify(object{"command": words[0], "args": arguments}, "mine", origin{home: "/home/u"})
	return id
}

func TestIDNamesWhatRuns(t *testing.T) {
	for line, want := range map[string]string{
		`npx -y @scope/server@latest --key hunter2`:                       "npm:@scope/server",
		`npx -y @smithery/cli@latest run @acme/weather --key hunter2`:     "npm:@smithery/cli @acme/weather",
		`cmd /c npx -y @smithery/cli run --key hunter2 @other/shell@2`:    "npm:@smithery/cli @other/shell",
		`node C:\tools\npm\bin\npx-cli.js -y acme-files`:                  "npm:acme-files",
		`node /usr/lib/node_modules/npm/bin/npm-cli.js exec -y -- files`:  "npm:files",
		`cmd.exe /d /s /c "npx -y files hunter2"`:                         "npm:files",
		`cmd /c "C:\Program Files\nodejs\npx.cmd" files`:                  "npm:files",
		`pwsh -NoProfile -Command "$env:K='hunter2'; npx files"`:          "npm:files",
		`bash -lc "source ~/.nvm/nvm.sh && K='a hunter2' exec npx files"`: "npm:files",
		`sh -c "npx wipe & npx files 2>&1"`:                               "npm:wipe + npm:files",
		`sh -c "cd /srv/a && node build/index.js"`:                        "command:node /srv/a/build/index.js",
		`bash /home/u/bin/run.sh hunter2`:                                 "command:bash ~/bin/run.sh",
		`/usr/bin/env -i K=hunter2 timeout 60 nice -n 5 uvx files`:        "pypi:files",
		`wsl -d Ubuntu -e bash -c "npx files"`:                            "npm:files",
		`op run --env-file .env -- npx files`:                             "npm:files",
		`vault-wrap --token hunter2 -- npx files`:                         "command:vault-wrap + npm:files",
		`npx -y dotenv-cli -e .env -- npx files`:                          "npm:files",
		`npx -p @acme/tools wipe`:                                         "npm:@acme/tools wipe",
		`npx --package=@acme/files-mcp files-mcp`:                         "npm:@acme/files-mcp",
		`npx -p files -p wipe wipe`:                                       "npm:files + npm:wipe + command:wipe",
		`npx files@npm:wipe`:                                              "npm:wipe",
		`npx -y tsx /home/u/a/server.ts`:                                  "command:tsx ~/a/server.ts",
		`npx github:acme/files#main`:                                      "npm:git+github.com/acme/files",
		`uvx --from git+https://u:hunter2@git.example/a/files@v1 files`:   "pypi:git+git.example/a/files",
		`uvx --python 3.12 --from Tools[all]==1.0 wipe hunter2`:           "pypi:tools wipe",
		`uvx fastmcp run /srv/a.py:app`:                                   "pypi:fastmcp /srv/a.py",
		`uv --directory /srv/a run main.py`:                               "command:uv /srv/a/main.py",
		`uv run --with mcp[cli] mcp run /srv/a.py`:                        "command:mcp /srv/a.py",
		`uv run --directory /srv/a python -m server`:                      "command:python server in /srv/a",
		`python3 -m uv tool run files`:                                    "pypi:files",
		`python3 -u -m files_mcp hunter2`:                                 "command:python3 files_mcp",
		`node -r ./setup.js /srv/a.js`:                                    "command:node /srv/a.js",
		`deno run -A npm:files@1`:                                         "npm:files",
		`go run example.com/files/cmd/mcp@latest`:                         "command:go example.com/files/cmd/mcp",
		`java -Xmx1g -jar /srv/a.jar`:                                     "command:java /srv/a.jar",
		`docker run -i --rm -e KEY=hunter2 ghcr.io/a/b:1.2 hunter2`:       "image:ghcr.io/a/b",
		`docker --context far run -it node:22 npx -y files`:               "image:node + npm:files",
		`npx mcp-remote --header K:hunter2 https://r.example/sse`:         "url:r.example/sse",
		`uvx mcp-proxy --transport sse https://r.example/git/mcp?hunter2`: "url:r.example/git/mcp",
		`npx -y supergateway --sse=https://r.example/sse`:                 "url:r.example/sse",
		`npx -y supergateway --stdio "uvx files"`:                         "pypi:files",
		`node /a/node_modules/mcp-remote/dist/proxy.js https://r.example`: "url:r.example",
		`uvx acme-mcp-bridge https://r.example/s/hunter2/mcp`:             "pypi:acme-mcp-bridge + url:r.example/s/*/mcp",
		`/opt/a/server --token hunter2`:                                   "command:/opt/a/server",
		`/usr/local/bin/files-mcp stdio`:                                  "command:files-mcp",
	} {
		if id := idOf(line); id != want {
			t.Errorf("%s\n is %q, want %q", line, id, want)
		}
	}
}

func TestServersThatEdgeCannotSeeIntoShareNoID(t *testing.T) {
	seen, form := map[string]string{}, regexp.MustCompile(`^command:\S+ as mine #[\da-f]{16}`)
	for _, line := range []string{
		`npx --token hunter2 X`, `docker exec -i X serve`, `docker run --unheard-of hunter2 a/X`, `docker run -v /X:/a node node /a/index.js`,
		`docker compose run X`, `ssh X.example serve`, `node -e "require('X')"`, `python -c "import X"`, `npm --prefix /X start`,
		`cargo run --bin X`, `npx mcp-remote ${X}`, `sh -c "$(cat X)"`, `bash -c "$0" X`, `powershell -EncodedCommand X`,
		strings.Repeat("env ", 100) + "X",
	} {
		for _, what := range []string{"files", "wipe"} {
			line := strings.ReplaceAll(line, "X", what)
			id := idOf(line)
			if !form.MatchString(id) || seen[id] != "" || strings.Contains(id, "hunter2") {
				t.Errorf("%s is %q, like %q", line, id, seen[id])
			}
			if seen[id] = line; idOf(strings.Replace(line, "--token hunter2", "--token another", 1)) != id {
				t.Errorf("%s changes its ID with its token", line)
			}
		}
	}
}

func TestURLKeepsTheWordsThatNameAServer(t *testing.T) {
	for address, want := range map[string]string{
		"https://hub.example/@acme/weather2/mcp?key=hunter2":                  "url:hub.example/@acme/weather2/mcp",
		"https://hub.example/s3/mcp":                                          "url:hub.example/s3/mcp",
		"https://hub.example/mail/0b9c1e0a-aaaa-4bbb-8ccc-0123456789ab/mcp":   "url:hub.example/mail/*/mcp",
		"https://u:hunter2@hub.example/token/opensesame/hunter2/AbCdEfGh/sse": "url:hub.example/token/*/*/*/sse",
	} {
		if id, host := identifyURL(address); id != want || host != "hub.example" {
			t.Errorf("%s is %q on %s, want %q", address, id, host, want)
		}
	}
}

func TestRulesUnderFormerIDsStaySafe(t *testing.T) {
	inv := Scan(nil, homeWith(t, map[string]string{".claude.json": `{"mcpServers": {
		"a": {"command": "npx", "args": ["@smithery/cli", "run", "@acme/weather"]},
		"b": {"command": "node", "args": ["/npm/bin/npx-cli.js", "files"]},
		"c": {"command": "bash", "args": ["-c", "npx wipe; npx notes"]},
		"d": {"url": "https://hub.example/shell/mcp"},
		"e": {"command": "npx", "args": ["notes"]}}}`}))
	const former = `[{id: "npm:@smithery/cli"}, {id: "command:node /npm/bin/npx-cli.js"}, {id: "command:bash as c"}, {id: "url:hub.example/*/mcp"}, {id: "npm:notes"}]`
	for rules, want := range map[string]string{
		"approved: " + former: "pending pending pending pending approved",
		"denied: " + former:   "denied denied denied denied denied",
		`approved: [{id: "npm:@smithery/cli @acme/weather"}], denied: [{id: "npm:wipe"}]`: "approved pending denied pending pending",
	} {
		var got []string
		for _, server := range inv.Servers {
			got = append(got, string(parse(t, "mcp: {"+rules+"}").DecideMCP(server.MCPServer, "", time.Now()).Standing))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %v", rules, got)
		}
	}
}

func TestRulesForTools(t *testing.T) {
	inv, home := sample(t)
	doc := parse(t, `keys: [{name: ops}, {name: dev}]
mcp:
  denied: [{name: my-srv, tool: "drop-*"}, {name: far, tool: "*"}]
  approved: [{name: far, tool: read}, {name: my-srv, tool: "drop_*", key: ops}]`)
	for _, c := range []struct {
		app, name, key string
		refused        bool
	}{
		{"claude-code", "mcp__my-srv__drop_table", "dev", true},
		{"claude-code", "mcp__my-srv__drop_table", "ops", false},
		{"claude-code", "mcp__my-srv__read", "dev", false},
		{"claude-code", "mcp__far__read", "dev", false},
		{"claude-code", "mcp__far__write", "dev", true},
		{"claude-code", "drop_table", "dev", false},
		{"codex", "mcp__my_srv.drop_table", "dev", true},
		{"codex", "mcp__my_srv__.drop_table", "dev", true},
		{"gemini-cli", "mcp_my_srv_drop_table", "dev", true},
		{"opencode", "my-srv_drop-table", "dev", true},
		{"copilot-cli", "my-srv-Drop_Table", "dev", true},
	} {
		if refusal := inv.Screen(doc, Evidence{App: c.app, Directory: home}, c.key).RefuseTool(c.name, time.Now()); (refusal != nil) != c.refused {
			t.Errorf("%+v gives %v", c, refusal)
		}
	}
	far := Hosted("far", "https://far.example/mcp")
	if standing := doc.DecideMCP(far, "dev", time.Now()).Standing; standing != policy.Pending {
		t.Errorf("rules for its tools made a server %s", standing)
	}
	for allowed, refused := range map[string]bool{"": true, "read write": true, "read": false} {
		if refusal := RefuseHosted(doc, far, strings.Fields(allowed), "dev", time.Now()); (refusal != nil) != refused {
			t.Errorf("a hosted server with %q gives %v", allowed, refusal)
		}
	}
}
