package approvals

import (
	"testing"
	"time"

	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

func TestARulingLastsOnlyWhileItsRulesDo(t *testing.T) {
	end := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	aider := &build{Description: protocol.Description{Kind: policy.KindApp, Name: "aider"}}
	rule := []policy.AppRule{{Name: "aider", Terms: policy.Terms{ExpiresAt: &end}}}
	for _, step := range []struct {
		serial int64
		rules  policy.AppRules
		at     time.Time
		want   policy.Standing
	}{
		{1, policy.AppRules{Denied: rule}, end.Add(-time.Hour), policy.Denied},
		{2, policy.AppRules{Approved: rule}, end.Add(-time.Hour), policy.Approved},
		{2, policy.AppRules{Approved: rule}, end, policy.Unvetted},
	} {
		current := &policies.Policy{Revision: policies.Revision{Serial: step.serial}, Document: &policy.Document{Apps: &step.rules}}
		if got := newJudge(current, step.at).rule(aider).standing; got != step.want {
			t.Errorf("under policy %d at %s it is %s, want %s", step.serial, step.at, got, step.want)
		}
	}
}
