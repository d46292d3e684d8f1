// Package apps tells which app a process is, and finds the AI tools on a machine. It never runs them.
package apps

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/edge-governance/edge/agent/internal/rights"
	"github.com/edge-governance/edge/agent/process"
	"github.com/edge-governance/edge/policy"
)

// Identifier recognises apps under one policy. It is safe for concurrent use.
type Identifier struct {
	catalogue catalogue
	rules     []policy.AppRule
	seen      cache[running, policy.App]
}

// running names one program in one process. A reused PID changes start, and an exec changes image or script.
// While it holds, an update that replaces the program's files does not change what the process is.
type running struct {
	pid    int
	start  int64
	image  fileID
	script script
}

// NewIdentifier uses the policy's catalogue entries and computes what its rules pin. The document may be nil.
func NewIdentifier(doc *policy.Document) *Identifier {
	id := &Identifier{catalogue: catalogueOf(doc)}
	if doc != nil && doc.Apps != nil {
		id.rules = slices.Concat(doc.Apps.Approved, doc.Apps.Denied)
	}
	return id
}

// Identify says which app a process is. One that was not found, or has gone, is policy.UnknownApp.
// Its files are read with the rights of its user, who can name any file as a script.
func (id *Identifier) Identify(p process.Process) policy.App {
	app := policy.App{Name: policy.UnknownApp, Evidence: "its process could not be inspected"}
	if p.Executable == "" {
		return app
	}
	if err := rights.As(p.User, func() { app = id.identify(p) }); err != nil {
		app.Evidence = err.Error()
	}
	return app
}

func (id *Identifier) identify(p process.Process) policy.App {
	image, _ := stampOf(p.Image()) // a deleted executable still has a path to go by
	key := running{pid: p.PID, start: p.Start, image: image.id}
	language := interpreterOf(p.Executable)
	var arguments []string
	if language != nil {
		arguments, _ = p.Arguments() // with none, the process is the bare interpreter
		key.script = language.script(arguments)
	}
	if app, found := id.seen.get(key); found {
		return app
	}

	var app policy.App
	content := p.Image()
	if language == nil {
		app = id.catalogue.recognise(program{path: p.Executable, content: content})
	} else if path := language.locate(key.script, p, arguments); path != "" {
		content = path
		app = id.catalogue.recognise(program{path: path, content: path, interpreted: true})
	} else {
		app = other(p.Executable, "an interpreter with no single script file")
	}
	id.pin(&app, content, func() string { return HomeOf(p.User) })
	// An argument that named no file could be any text, so it is not kept. The image tells whether an exec came between.
	if after, _ := stampOf(p.Image()); after.id == image.id && (key.script.name == "" || content != p.Image()) {
		id.seen.put(key, app)
	}
	return app
}

// pin adds what the policy's rules need to know about the app: their paths that lead to it, its hash and its signer.
func (id *Identifier) pin(app *policy.App, content string, home func() string) {
	for _, rule := range id.rules {
		if rule.Path != "" && rule.Path != app.Path && leadsTo(rule.Path, app.Path, home) {
			app.RulePaths = append(app.RulePaths, rule.Path)
		}
		if !rule.Selects(app) {
			continue
		}
		if rule.SHA256 != "" && app.SHA256 == "" {
			app.SHA256 = hashOf(content)
		}
		if rule.Signer != "" && app.Signer == "" {
			app.Signer = signerOf(content)
		}
	}
}

// leadsTo reports whether a rule's path is the target, once its links are followed.
func leadsTo(rulePath, target string, home func() string) bool {
	path := filepath.FromSlash(rulePath)
	if inHome, found := strings.CutPrefix(path, "~"); found {
		path = home() + inHome
	}
	if !filepath.IsAbs(path) { // another system's form
		return false
	}
	resolved, err := realPath(path)
	return err == nil && samePath(resolved, target)
}

func samePath(a, b string) bool {
	return a == b || runtime.GOOS != "linux" && strings.EqualFold(a, b)
}
