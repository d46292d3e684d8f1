package dashboards_test

import (
	"fmt"
	"testing"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/gateway/store/storetest"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

func TestEveryApprovalAndInstallationCanBeReached(t *testing.T) {
	f, b := openFleet(t, storetest.SQLite(t)), newBrowser(t)
	must(f.Policies.Apply(t.Context(), operator, "policy.yaml", []byte(fleetPolicy), 0))
	var inventory protocol.Inventory
	for i := range 201 {
		inventory.Items = append(inventory.Items, app("codex", "Codex", "1", fmt.Sprintf("/opt/%d/codex", i)))
	}
	for i := range 101 {
		name := fmt.Sprintf("server-%03d", i)
		inventory.Items = append(inventory.Items, protocol.Item{Description: protocol.Description{Kind: policy.KindMCP, Name: name, Server: "npm:" + name, App: "codex"}})
	}
	must(0, f.report(f.enrol(0, "dev-001", f.secret("notebooks", 1)), 1, inventory))
	b.signIn(f.url, f.token("admin-a", actor.Admin))

	b.visit("approvals")
	b.sees("1 to 100 of 101")
	b.press("Next")
	b.sees("101 to 101 of 101", "server-100")
	b.press("Inventory")
	b.sees("1 to 100 of 102")

	b.visit("approvals?kind=app&id=codex")
	b.sees("The first 200")
	b.press("Show more")
	b.until(`document.body.innerText.match(/\/opt\/\d+\/codex/g)?.length === 201`)
	b.lacks("The first")
}

func TestALongTrialShowsMoreWhenAsked(t *testing.T) {
	f, b := openFleet(t, storetest.SQLite(t)), newBrowser(t)
	must(f.Policies.Apply(t.Context(), operator, "policy.yaml", []byte(companyPolicy(101*teamSize, 500)), 0))
	b.signIn(f.url, f.token("admin-a", actor.Admin))
	b.visit("trial")
	b.sees("The first 100", "key-99")
	b.lacks("key-100")
	b.inspect("trial-long")
	b.press("Show more")
	b.sees("key-100")
	b.lacks("The first")
}
