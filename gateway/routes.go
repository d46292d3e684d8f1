package gateway

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/edge-governance/edge/gateway/auth"
	"github.com/edge-governance/edge/gateway/auth/sso"
	"github.com/edge-governance/edge/gateway/openapi"
	"github.com/edge-governance/edge/gateway/rest"
	"github.com/edge-governance/edge/internal/cli"
	"github.com/edge-governance/edge/internal/ui"
	"github.com/edge-governance/edge/sync/protocol"
)

// routes is the table of all HTTP routes. The first word of each entry says who may call it. One that is made with
// viewer, admin or public also needs an entry in a file under openapi/.
func (s *Server) routes() (table []rest.Route) {
	may := access{log: s.log, admins: s.Admins, devices: s.Devices}
	description := sync.OnceValues(func() (map[string]any, error) { return openapi.Document(table) })
	pages := http.NewServeMux()
	ui.ServeAdmin(pages)

	table = []rest.Route{
		may.public("GET /health", rest.Get(s.health)),
		may.public("GET /openapi.json", rest.Get(func(context.Context) (map[string]any, error) { return description() })),
		may.anyone("GET /{$}", pages),
		may.anyone("GET /ui/{file...}", pages),
		may.anyone("/v1/", rest.JSON(s.log, noRoute)),
		may.anyone("/admin/", rest.JSON(s.log, noRoute)),

		// A login proves itself, and an enrolment brings a token.
		may.anyone("POST "+protocol.LoginPath, rest.JSON(s.log, s.signOn.StartLogin)),
		may.anyone("POST "+protocol.LoginFinishPath, rest.JSON(s.log, s.Enrollment.FinishLogin)),
		may.signer(protocol.EnrollPath, s.Enrollment.Enroll),
		may.device(protocol.ForkPath, s.Enrollment.Fork),
		may.device(protocol.SyncPath, s.exchange.Sync),
		may.device(protocol.WatchPath, s.exchange.Watch),

		// A viewer, or this machine if no other can reach the gateway.
		may.checkedByHandler("GET /metrics", s.scraper),
		// The dashboard's own pages.
		may.checkedByHandler("GET /session", rest.JSON(s.log, s.Admins.ServeSession)),
		may.checkedByHandler("POST /session", rest.JSON(s.log, s.Admins.ServeSession)),
		may.checkedByHandler("DELETE /session", rest.JSON(s.log, s.Admins.ServeSession)),

		may.viewer("GET /admin/v1/admins", rest.Get(s.Admins.List)),
		may.admin("POST /admin/v1/admins", rest.DoWith(s.Admins.Add)),
		may.admin("DELETE /admin/v1/admins/{name}", rest.DoTo("name", s.Admins.Remove)),
		may.viewer("GET /admin/v1/audit", rest.Handle(s.Audit.ServeList)),

		may.viewer("GET /admin/v1/policy", rest.Handle(s.Policies.ServeText)),
		may.admin("PUT /admin/v1/policy", rest.Handle(s.Policies.ServeApply)),
		may.viewer("GET /admin/v1/policy/history", rest.GetPage(s.Policies.History)),
		may.admin("POST /admin/v1/policy/preview", rest.Handle(s.Policies.ServePreview)),
		may.admin("POST /admin/v1/policy/rollback", rest.DoWith(s.Policies.Rollback)),
		may.admin("PUT /admin/v1/kill-switch", rest.DoWith(s.Policies.SetSwitch)),
		may.admin("POST /admin/v1/kill-switch/preview", rest.DoWith(s.Policies.PreviewSwitch)),
		may.viewer("GET /admin/v1/limits", rest.Get(s.Overview.Hierarchy)),
		may.viewer("GET /admin/v1/trial", rest.Handle(s.Trial.ServeReport)),
		may.admin("POST /admin/v1/trial/dry-run", rest.Handle(s.Trial.ServeDryRun)),

		may.viewer("GET /admin/v1/tokens", rest.Get(s.Enrollment.Tokens)),
		may.admin("POST /admin/v1/tokens", rest.DoWith(s.Enrollment.IssueToken)),
		may.admin("POST /admin/v1/tokens/{id}/revoke", rest.DoTo("id", s.Enrollment.RevokeToken)),
		may.viewer("GET /admin/v1/keys", rest.Get(s.Callers.Secrets)),
		may.admin("POST /admin/v1/keys", rest.DoWith(s.Callers.IssueSecret)),
		may.admin("POST /admin/v1/keys/{id}/revoke", rest.DoTo("id", s.Callers.RevokeSecret)),

		may.viewer("GET /admin/v1/people", rest.Handle(s.People.ServeList)),
		may.viewer("GET /admin/v1/people/{owner}", rest.GetBy("owner", s.People.Show)),
		may.admin("POST /admin/v1/people/{owner}/move", rest.Handle(s.People.ServeMove)),
		may.admin("POST /admin/v1/people/{owner}/remove", rest.DoBecause("owner", s.People.Remove)),
		may.admin("POST /admin/v1/people/{owner}/readmit", rest.DoBecause("owner", s.People.Readmit)),

		may.viewer("GET /admin/v1/fleet", rest.Handle(s.Overview.ServeFleet)),
		may.viewer("GET /admin/v1/devices", rest.Handle(s.Devices.ServeList)),
		may.viewer("GET /admin/v1/devices/{id}", rest.GetBy("id", s.Devices.Find)),
		may.viewer("GET /admin/v1/devices/{id}/records", rest.Handle(s.Reports.ServeRecords)),
		may.admin("POST /admin/v1/devices/{id}/revoke", rest.Handle(s.Enrollment.ServeRevoke)),
		may.admin("POST /admin/v1/devices/{id}/write-off", rest.DoBecause("id", s.Leases.WriteOff)),
		may.viewer("GET /admin/v1/leases", rest.Get(s.Leases.Pools)),
		may.viewer("GET /admin/v1/leases/shortages", rest.Get(s.Leases.Shortages)),
		may.admin("POST /admin/v1/leases/write-off", rest.Handle(s.Leases.ServeWriteOffSilent)),
		may.viewer("GET /admin/v1/leases/holdings", rest.GetBy("device", s.Leases.Holdings)),
		may.viewer("GET /admin/v1/recovery", rest.Get(s.Leases.Recovery)),
		may.admin("POST /admin/v1/recovery/end", rest.Do(s.Leases.EndRecovery)),

		may.viewer("GET /admin/v1/grants", rest.Get(s.Grants.List)),
		may.admin("POST /admin/v1/grants", rest.DoWith(s.Grants.Make)),
		may.admin("POST /admin/v1/grants/preview", rest.DoWith(s.Grants.Preview)),
		may.admin("POST /admin/v1/grants/{id}/end", rest.DoBecause("id", s.Grants.End)),
		may.admin("POST /admin/v1/budget-requests/{id}/decline", rest.DoBecause("id", s.Grants.Decline)),

		may.viewer("GET /admin/v1/usage", rest.Handle(s.Reports.ServeUsage).OrCSV(s.Reports.ServeUsageCSV)),
		may.viewer("GET /admin/v1/spend", rest.Handle(s.Reports.ServeSpend).OrCSV(s.Reports.ServeSpendCSV)),
		may.viewer("GET /admin/v1/prices", rest.GetBy("model", s.Prices.List)),
		may.admin("POST /admin/v1/prices/update", rest.Handle(s.Prices.ServeUpdate)),
		may.admin("POST /admin/v1/prices/reprice", rest.DoWith(s.Reports.Reprice)),

		may.viewer("GET /admin/v1/inventory", rest.Handle(s.Approvals.ServeInventory)),
		may.viewer("GET /admin/v1/inventory/installations", rest.Handle(s.Approvals.ServeInstallations)),
		may.viewer("GET /admin/v1/approvals", rest.Handle(s.Approvals.ServePending)),
		may.viewer("GET /admin/v1/approvals/count", rest.Get(s.Approvals.CountPending)),
		may.viewer("GET /admin/v1/decisions", rest.Handle(s.Approvals.ServeDecisions)),
		may.admin("POST /admin/v1/decisions", rest.DoWith(s.Approvals.Decide)),
		may.admin("POST /admin/v1/decisions/preview", rest.DoWith(s.Approvals.Preview)),
		may.viewer("GET /admin/v1/endpoints", rest.Get(s.Approvals.Endpoints)),
		may.admin("PUT /admin/v1/endpoints", rest.DoWith(s.Approvals.ChangeEndpoint)),
		may.admin("POST /admin/v1/endpoints/preview", rest.DoWith(s.Approvals.PreviewEndpoint)),
		may.viewer("GET /admin/v1/findings", rest.Handle(s.Findings.ServeList)),
		may.viewer("GET /admin/v1/bypasses", rest.GetBy("device", s.Approvals.Bypasses)),

		may.viewer("GET /admin/v1/fleet-ca", rest.Get(s.PKI.Roots)),
		may.admin("POST /admin/v1/fleet-ca", rest.DoWith(s.PKI.AddRoot)),
		may.admin("PUT /admin/v1/fleet-ca/signing", rest.DoWith(s.PKI.SetSigning)),
		may.admin("DELETE /admin/v1/fleet-ca/standby", rest.DoTo("id", s.PKI.RemoveRoot)),

		may.viewer("GET /admin/v1/bifrost", rest.Get(s.Bifrost.Status)),
		may.admin("POST /admin/v1/bifrost/sync", rest.Do(s.Bifrost.Sync)),
		may.admin("POST /admin/v1/bifrost/undo", rest.Do(s.Bifrost.UndoWriteBack)),
		may.admin("POST /admin/v1/bifrost/resume", rest.Do(s.Bifrost.ResumeWriteBack)),
		may.admin("DELETE /admin/v1/bifrost", rest.Do(s.Bifrost.Detach)),

		may.viewer("GET /admin/v1/webhook/events", rest.Get(s.Webhook.List)),
		may.admin("POST /admin/v1/webhook/test", rest.DoTo("team", s.Webhook.Test)),
		may.viewer("GET /admin/v1/webhook/targets", rest.Get(s.Webhook.Targets)),
		may.admin("PUT /admin/v1/webhook/targets", rest.DoWith(s.Webhook.SetTarget)),
		may.admin("DELETE /admin/v1/webhook/targets", rest.DoTo("team", s.Webhook.RemoveTarget)),
	}
	// A device, or the holder of a key's secret, under each provider's prefix.
	for pattern, handler := range s.inference.Routes() {
		table = append(table, may.checkedByHandler(pattern, handler))
	}
	if s.signOn.Provider == nil {
		return table
	}
	return append(table,
		may.anyone("GET "+auth.LoginPage, http.HandlerFunc(s.signOn.ToStart)),
		may.anyone("GET "+auth.StartPage, http.HandlerFunc(s.signOn.Start)),
		may.anyone("GET "+auth.DevicePage, http.HandlerFunc(s.signOn.StartByUserCode)),
		may.anyone("GET "+sso.CallbackPath, http.HandlerFunc(s.signOn.Return)),
		may.anyone("POST "+auth.DevicePage, http.HandlerFunc(s.signOn.TakeUserCode)),
	)
}

func noRoute(_ http.ResponseWriter, r *http.Request) (any, error) {
	return nil, protocol.Refuse(protocol.NotFound, "this gateway has no route %.10s %.200s; see /openapi.json", r.Method, r.URL.Path)
}

// Health is the reply of GET /health.
type Health struct {
	Status   string `json:"status"`
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
}

func (s *Server) health(ctx context.Context) (Health, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := s.db.CheckWritable(ctx); err != nil {
		s.log.Error("health check failed", "error", err)
		return Health{}, protocol.Refuse(protocol.Busy, "the gateway cannot write to its database; its log says why")
	}
	if _, err := s.Policies.Latest(ctx); err != nil {
		s.log.Error("health check failed", "error", err)
		return Health{}, protocol.Refuse(protocol.Busy, "the gateway cannot read its database")
	}
	return Health{"ok", cli.Version(), protocol.Version}, nil
}
