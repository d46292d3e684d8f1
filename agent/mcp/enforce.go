package mcp

import (
	"bytes"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/edge-governance/edge/policy"
)

// Evidence is what a model call shows of MCP.
type Evidence struct {
	App string
	// Directory is the caller's working directory. It picks between projects' servers of one name, and may be empty.
	Directory string
	Tools     []string
	// Body is the decoded request.
	Body []byte
}

// bareSeparators holds the apps that name a tool SERVER, a separator, TOOL. The others start with mcp__ or mcp_.
var bareSeparators = map[string]string{"opencode": "_", "copilot-cli": "-"}

// How close an entry is to a call. Apps read one another's files, so another app's entry is a last resort.
const (
	unused = iota
	ofAnotherApp
	switchedOff // as far as Edge can tell: a project can turn it on again
	inAnotherProject
	inEveryProject
	inThisProject
)

func (s *Server) closeness(evidence Evidence) int {
	const separator = string(filepath.Separator)
	inProject := s.Project != "" && strings.HasPrefix(filepath.Clean(evidence.Directory)+separator, s.Project+separator)
	switch {
	case s.Disabled && s.App != evidence.App:
		return unused
	case s.Disabled:
		return switchedOff
	case s.App != evidence.App:
		return ofAnotherApp
	case inProject:
		return inThisProject
	case s.Project == "" || evidence.Directory == "":
		return inEveryProject
	}
	return inAnotherProject
}

// mentions reports whether the text has mcp__NAME as a word, or at the start of a tool's name.
func mentions(text []byte, name string) bool {
	name = policy.FoldMCPName(name)
	for {
		_, after, found := bytes.Cut(text, []byte("mcp__"))
		if !found {
			return false
		}
		text = after
		word := after[:min(len(after), len(name)+2)]
		if end := bytes.IndexFunc(word, func(r rune) bool { return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }); end >= 0 {
			word = word[:end]
		}
		if folded := policy.FoldMCPName(string(word)); folded == name || folded == name+"__" {
			return true
		}
	}
}

// RefuseHost refuses a connection to a host whose configured servers are all denied or, where it has none, that a rule
// denies by host. It must not be asked about an AI API host, where a denied server would take the models with it.
// The key is asked for only where it matters, since finding it means identifying the app.
func (inv *Inventory) RefuseHost(doc *policy.Document, host string, keyOf func() string, now time.Time) *policy.Refusal {
	if doc == nil || doc.MCP == nil {
		return nil
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if isLocal(host) {
		return nil
	}
	if !slices.ContainsFunc(inv.Servers, func(s Server) bool { return s.Host == host }) &&
		!slices.ContainsFunc(doc.MCP.Denied, func(r policy.MCPRule) bool { return policy.CoveringDomain([]string{r.Host}, host) != "" }) {
		return nil
	}
	key := keyOf()
	decision := doc.DecideMCP(policy.MCPServer{Host: host}, key, now)
	for _, server := range inv.Servers {
		if server.Host != host {
			continue
		}
		if decision = doc.DecideMCP(server.MCPServer, key, now); decision.Standing != policy.Denied {
			break
		}
	}
	if decision.Standing != policy.Denied {
		return nil
	}
	return decision.Refusal
}

// isLocal reports whether a host is shared by everything on this machine.
func isLocal(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// DeniedHosts lists the hosts that denials name, alone or in an ID. The policy may be nil.
func DeniedHosts(doc *policy.Document) (hosts []string) {
	if doc == nil || doc.MCP == nil {
		return nil
	}
	for _, rule := range doc.MCP.Denied {
		if rule.Tool != "" {
			continue
		}
		host := rule.Host
		if address, remote := strings.CutPrefix(rule.ID, "url:"); remote {
			_, host = identifyURL("https://" + address)
		}
		if host != "" && !isLocal(host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
