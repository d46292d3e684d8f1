package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The kinds of subject.
const (
	KindApp = "app"
	KindMCP = "mcp"
)

// Subject is an app or an MCP server as a fleet knows it: the same on every device, and after an update.
type Subject struct {
	Kind string `json:"kind"`
	// ID is an app's catalogue name or else its path, and an MCP server's ID or else its name.
	ID string `json:"id"`
	// Tool narrows a ruling to one tool of an MCP server.
	Tool string `json:"tool,omitempty"`
}

func (s Subject) String() string {
	if s.Tool != "" {
		return "tool " + s.Tool + " of the MCP server " + s.ID
	}
	if s.Kind == KindMCP {
		return "MCP server " + s.ID
	}
	return "app " + s.ID
}

// Subject is what a decision about the app covers.
func (a App) Subject() Subject {
	rule := a.Rule()
	return Subject{Kind: KindApp, ID: cmp.Or(rule.Name, rule.Path, a.Name)}
}

// Subject is what a decision about the server covers.
func (s MCPServer) Subject() Subject { return Subject{Kind: KindMCP, ID: cmp.Or(s.ID, s.Name)} }

// Pins narrow a ruling on an app, as the same fields of an AppRule do.
type Pins struct {
	Version string `json:"version,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Signer  string `json:"signer,omitempty"`
}

// Ruling approves or denies one subject. It is a rule that is kept apart from a policy's text.
type Ruling struct {
	Subject
	Standing Standing `json:"standing"`
	Pins
	Terms
}

// Add makes a ruling one of the document's rules. A section that it has to make blocks nothing else.
func (d *Document) Add(ruling Ruling) {
	if ruling.Kind == KindMCP {
		d.MCP = cmp.Or(d.MCP, &MCPRules{})
		file(ruling.mcpRule(), ruling.Standing, &d.MCP.Approved, &d.MCP.Denied)
		return
	}
	d.Apps = cmp.Or(d.Apps, &AppRules{Unvetted: "monitor"})
	file(ruling.appRule(), ruling.Standing, &d.Apps.Approved, &d.Apps.Denied)
}

func file[Rule any](rule Rule, standing Standing, approved, denied *[]Rule) {
	if standing == Approved {
		*approved = append(*approved, rule)
	} else {
		*denied = append(*denied, rule)
	}
}

func (r Ruling) appRule() AppRule {
	rule := AppRule{Version: r.Version, SHA256: r.SHA256, Signer: r.Signer, Terms: r.Terms}
	if isRootedPath(r.ID) {
		rule.Path = r.ID
	} else {
		rule.Name = r.ID
	}
	return rule
}

func (r Ruling) mcpRule() MCPRule {
	rule := MCPRuleFor(r.ID)
	rule.Tool, rule.Terms = r.Tool, r.Terms
	return rule
}

// MCPRuleFor is the rule for a server's ID, or else for its name.
func MCPRuleFor(idOrName string) MCPRule {
	if isMCPID(idOrName) {
		return MCPRule{ID: idOrName}
	}
	return MCPRule{Name: idOrName}
}

// Normal checks a ruling as a rule in a file is checked, and gives its normal form. Team and key are left to the caller.
func (r Ruling) Normal() (Ruling, error) {
	switch {
	case r.Kind != KindApp && r.Kind != KindMCP:
		return r, fmt.Errorf("kind must be %s or %s, not %.40q", KindApp, KindMCP, r.Kind)
	case strings.TrimSpace(r.ID) == "":
		return r, errors.New("a subject has no id")
	case r.Kind == KindApp && r.Tool != "":
		return r, errors.New("only an MCP server has tools")
	case r.Kind == KindMCP && r.Pins != Pins{}:
		return r, errors.New("only an app can be pinned to a version, hash or signer")
	}
	unscoped, alone := r, new(Document)
	unscoped.ID, unscoped.Team, unscoped.Key = strings.TrimSpace(r.ID), "", ""
	alone.Add(unscoped)
	if problems, failed := errors.AsType[Problems](alone.Validate()); failed {
		return r, fmt.Errorf("%.200s: %s", r.Subject, problems[0].Message)
	}
	if r.Kind == KindMCP {
		rule := append(alone.MCP.Approved, alone.MCP.Denied...)[0]
		r.ID, r.Tool, r.Note = rule.ID+rule.Name, rule.Tool, rule.Note
		return r, nil
	}
	rule := append(alone.Apps.Approved, alone.Apps.Denied...)[0]
	r.ID, r.Pins, r.Note = rule.Name+rule.Path, Pins{rule.Version, rule.SHA256, rule.Signer}, rule.Note
	return r, nil
}

// Overrules reports whether the document has a denial that would leave an approval with no effect in its scope.
func (d *Document) Overrules(approval Ruling, now time.Time) bool {
	beats := func(terms Terms) bool {
		return terms.Team == approval.Team && terms.Key == approval.Key && (terms.ExpiresAt == nil || now.Before(*terms.ExpiresAt))
	}
	if approval.Kind == KindMCP {
		rule := approval.mcpRule()
		server := MCPServer{Name: rule.Name, ID: rule.ID}
		if address, remote := strings.CutPrefix(rule.ID, "url:"); remote {
			address, _, _ = strings.Cut(address, "/")
			server.Host, _, _ = strings.Cut(address, ":")
		}
		return d.MCP != nil && slices.ContainsFunc(d.MCP.Denied, func(r MCPRule) bool {
			return beats(r.Terms) && FoldToolName(r.Tool) == FoldToolName(rule.Tool) && r.matches(&server, FoldMCPName(server.Name), Denied)
		})
	}
	rule := approval.appRule()
	app := App{Name: rule.Name, Path: rule.Path, SHA256: rule.SHA256, Signer: rule.Signer}
	return d.Apps != nil && slices.ContainsFunc(d.Apps.Denied, func(r AppRule) bool {
		return beats(r.Terms) && r.Version == "" && r.Selects(&app) && r.fits(&app, Denied)
	})
}
