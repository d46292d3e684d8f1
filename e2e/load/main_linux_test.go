package load

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/edge-governance/edge/internal/testkit"
	"github.com/edge-governance/edge/internal/testkit/loopback"
)

var (
	long     = flag.Bool("long", false, "run the stress tests at full size")
	enrolled = flag.Bool("enrolled", false, "have the agent take its policy and leases from a gateway")
)

func TestMain(m *testing.M) {
	if name := os.Getenv(rivalVariable); name != "" {
		runRival(name)
		return
	}
	loopback.Main(m)
}

// sized picks the size of a stress test.
func sized(usual, full int) int {
	if *long {
		return full
	}
	return usual
}

// check stops the test if a call failed: check(f())(t) is f's value.
func check[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		succeed(t, err)
		return value
	}
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	anthropicHost = "api.anthropic.com"
	openAIHost    = "api.openai.com"
	otherHost     = "downloads.example.com"
)

// resolveTo points the hosts at an address, in this mount namespace alone, until the test ends.
func resolveTo(t testing.TB, address string) {
	hosts := filepath.Join(t.TempDir(), "hosts")
	succeed(t, os.WriteFile(hosts, fmt.Appendln(nil, address, anthropicHost, openAIHost, otherHost), 0o644))
	succeed(t, syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""))
	t.Cleanup(func() { succeed(t, syscall.Unmount("/etc/hosts", syscall.MNT_DETACH)) })
}

// site is a provider, and a machine that trusts it.
type site struct {
	*testkit.Machine
	t        testing.TB
	provider *provider
}

func newSite(t testing.TB) *site {
	loopback.Need(t)
	resolveTo(t, "127.0.0.1")
	s := &site{Machine: testkit.NewMachine(t), t: t, provider: startProvider(t)}
	s.Setenv("SSL_CERT_FILE", s.WriteFile("provider-ca.pem", string(s.provider.ca.PEM())))
	return s
}

// everythingOn has app identity, redaction of secrets and personal data, MCP rules, and eight limits at four levels,
// none of which is reached. Calls are attributed to their session, and to the checkout that the tests run in.
const everythingOn = `
customers:
  - name: acme
    budgets: [{max_limit: 1000000, reset_duration: 1M, calendar_aligned: true}]
teams:
  - name: platform
    customer: acme
    rate_limits: [{type: tokens, max_limit: 1000000000000, reset_duration: 1d}]
keys:
  - name: laptop
    team: platform
    rate_limits:
      - {type: concurrent, max_limit: 5000}
      - {type: requests, max_limit: 100000000, reset_duration: 1m, algorithm: token_bucket}
      - {type: input_tokens, max_limit: 1000000000000, reset_duration: 1m, algorithm: sliding_log}
    budgets: [{max_limit: 1000000, reset_duration: 1M, calendar_aligned: true}]
    providers:
      - {name: anthropic, budgets: [{max_limit: 1000000, reset_duration: 1d}]}
      - {name: openai, budgets: [{max_limit: 1000000, reset_duration: 1d}]}
apps:
  approved: [{path: %q}]
guard: {secrets: redact, personal: redact}
mcp: {pending: block, approved: [notes], denied: [scrape]}
`

func (s *site) policyFile() string {
	return s.WriteFile("policy.yaml", companyPolicy())
}

// startEdge runs the real agent with everything on.
func (s *site) startEdge() *contender {
	s.WriteFile(".claude.json", mcpSettings())
	var agent *testkit.Agent
	if *enrolled {
		gateway := s.StartGateway("--policy", s.policyFile())
		agent = s.StartAgent()
		s.MustEdge("enroll", gateway.URL, "--token", gateway.Admin("token", "laptop"))
	} else {
		agent = s.StartAgent("--policy", s.policyFile())
	}
	return s.contender("edge", agent.Addr, agent.Process, s.MustEdge("ca", "print"))
}
