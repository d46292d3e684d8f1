package govern_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/policy"
)

const oneCall = "keys: [{name: k, rate_limits: [{type: requests, max_limit: 1, reset_duration: 1Y}]}]"

func TestACallIsJournalledFirstAndSettlesAtItsUsage(t *testing.T) {
	r := newRig(t, oneCall)
	call, _ := r.Admit(t.Context(), r.sender, r.request(http.MethodPost, chatPath, question))
	equal(t, "begun and ended before the reply", [2]int{r.journal.begun, len(r.journal.final)}, [2]int{1, 0})
	call.Respond(http.StatusOK, http.Header{})
	call.Data([]byte(answer))
	call.End(usage.Completed)
	equal(t, "tokens", r.journal.final[0].Tokens, usage.Tokens{Input: 7, Output: 3})
	equal(t, "the next call", r.ask(), policy.CauseRate)
}

func TestAFreeRequestLeavesNoRecordWhateverItsReplySays(t *testing.T) {
	r := newRig(t, oneCall)
	equal(t, "refusal", r.send(r.request(http.MethodGet, "/v1/models", "")), "")
	equal(t, "records", r.journal.begun+len(r.journal.final), 0)
}

func TestARequestThatMayBeTakenForAPostIsOne(t *testing.T) {
	r := newRig(t, oneCall)
	r.ask()
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodDelete} {
		equal(t, method+" with a body", r.send(r.request(method, chatPath, question)), policy.CauseRate)
		request := r.request(method, chatPath, "")
		equal(t, method+" with none", r.send(request), "")
		request.Header.Set("X-HTTP-Method-Override", "POST")
		equal(t, method+" overridden", r.send(request), policy.CauseUnreadable)
	}
}

func TestAnUnknownPathThatBillsIsAdmittedFromThenOnByAnyMethod(t *testing.T) {
	r := newRig(t, oneCall)
	equal(t, "the first", r.send(r.request(http.MethodPost, "/v9/new", question)), "")
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodGet} {
		equal(t, method, r.send(r.request(method, "/v9/new", question)), policy.CauseRate)
	}
}

func TestABatchCannotHideAModelBehindManyOthers(t *testing.T) {
	r := newRig(t, "keys: [{name: k, denied_models: [dear]}]")
	for others, want := range map[int]policy.Cause{63: policy.CauseModel, 70: policy.CauseUnreadable} {
		body := `{"requests":[`
		for i := range others {
			body += fmt.Sprintf(`{"body":{"model":"m%d"}},`, i)
		}
		equal(t, fmt.Sprint(others, " others"), r.send(r.request(http.MethodPost, "/v1/batches", body+`{"body":{"model":"dear"}}]}`)), want)
	}
}

func TestACallThatIsNotForwardedGivesBackWhatItReserved(t *testing.T) {
	r := newRig(t, oneCall)
	r.journal.full = errors.New("disk full")
	equal(t, "unjournalled", r.ask(), policy.CauseUnavailable)
	keeper := &books{refusal: &policy.Refusal{Cause: policy.CauseBudget, Message: "Spent."}}
	r.sender.Keeper = keeper
	equal(t, "refused by its keeper", r.ask(), policy.CauseBudget)
	keeper.refusal = nil
	equal(t, "the next call", r.ask(), "")
	equal(t, "records with the keeper and the journal", [2]int{len(keeper.final), len(r.journal.final)}, [2]int{2, 1})
}

func TestEndLeavesTheLastPieceAsDataReturnedIt(t *testing.T) {
	r := newRig(t, "keys: [{name: k}]")
	call, _ := r.Admit(t.Context(), r.sender, r.request(http.MethodPost, chatPath, `{"model":"gpt-5","stream":true}`))
	call.Respond(http.StatusOK, http.Header{"Content-Type": {"text/event-stream"}})
	const stream = "data: {\"choices\":[{}]}\n\ndata: [DONE]"
	piece := call.Data([]byte(stream))
	rest := call.End(usage.Completed)
	equal(t, "the client's stream", string(piece)+string(rest), stream)
}

func TestOnAnUnknownSocketOnlyAMessageToAModelIsACall(t *testing.T) {
	r := newRig(t, guarded+oneCall)
	handshake := r.request(http.MethodGet, "/v9/new", "")
	handshake.WebSocket = true
	call, _ := r.Admit(t.Context(), r.sender, handshake)
	for _, c := range []struct {
		message string
		passes  bool
	}{{"\x00audio", true}, {"bld_5d1c0e7a", false}, {question, true}, {question, false}, {`{"type":"ping"}`, true}} {
		_, refusal := call.Conversation.ClientMessage(t.Context(), []byte(c.message))
		equal(t, c.message+" passes", refusal == nil, c.passes)
	}
	call.End(usage.Completed)
	equal(t, "calls", r.journal.begun, 1)
}

func BenchmarkCall(b *testing.B) {
	r := newRig(b, "apps: {approved: [codex]}\nkeys: [{name: k, budgets: [{max_limit: 1000000, reset_duration: 1M}]}]")
	request := r.request(http.MethodPost, chatPath, question)
	b.ReportAllocs()
	for b.Loop() {
		r.journal.final = r.journal.final[:0]
		if cause := r.send(request); cause != "" {
			b.Fatal(cause)
		}
	}
}
