package inference

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/internal/relay"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/mitm"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/policy/engine"
	"github.com/edge-governance/edge/sync/protocol"
)

const (
	// maxQuestion keeps a question within what embeddings models read, so that a difference at its end counts.
	maxQuestion = 8 << 10
	// embeddingTime is how long a call waits for its question's embedding.
	embeddingTime = 3 * time.Second
)

// serveCall answers a call from the cache if its key has one, and otherwise forwards it.
func (q *clientRequest) serveCall() *mitm.Reply {
	rules := q.account.Key().Cache
	if rules == nil || strings.Contains(strings.ToLower(q.r.Header.Get("Cache-Control")), "no-") {
		return q.forward(nil)
	}
	if !q.holdCopies(2) { // as the guard edits it, and without its question
		return q.forward(nil)
	}
	who := q.newCaller()
	// The guard may edit the copy. A question is embedded as edited, and forward has the guard record what it finds.
	inspected, refused := q.account.Governor.Vet(who.sender(), q.governedAsSent(copyOf(q.received)))
	if refused != nil {
		return relay.Reply(refused)
	}
	q.inspected = inspected
	if holdsAny(inspected.Body, "background", "conversation") { // the provider's state is part of these
		return q.forward(nil)
	}

	cache, entry, now := &q.service.cache, &cacheEntry{exact: q.digestOf(inspected.Body)}, time.Now()
	if found := cache.find(entry.exact, rules.Lifetime(), now); found != nil {
		return q.serveHit(who, found, "hit", now)
	}
	if rules.Similarity > 0 {
		var charge func()
		entry.setting, entry.meaning, charge = q.embedQuestion()
		if charge != nil {
			defer charge() // last, so that the embedding never takes the room of its own call
		}
	}
	if entry.meaning != nil {
		if found := cache.findSimilar(entry.setting, entry.meaning, rules.Similarity-roundingError, rules.Lifetime(), now); found != nil {
			return q.serveHit(who, found, "semantic-hit", now)
		}
	}

	q.w.Header().Set(protocol.CacheHeader, "miss")
	reply := q.forward(&entry.recording)
	if entry.completed && !entry.tooLarge {
		entry.stored = time.Now()
		entry.expires = entry.stored.Add(rules.Lifetime())
		cache.put(entry)
	}
	return reply
}

// serveHit records a call that costs nothing, and returns the cached reply.
func (q *clientRequest) serveHit(who *caller, found *cacheEntry, mark string, now time.Time) *mitm.Reply {
	who.Add(&usage.Record{
		Time: now, Outcome: usage.Completed, Status: http.StatusOK, App: q.principal.App, Key: q.account.Key().Name,
		Provider: q.vendor.provider, Model: q.inspected.Model, Reason: "Answered from the gateway's cache.",
	})
	age := strconv.Itoa(int(max(0, now.Sub(found.stored).Seconds())))
	return &mitm.Reply{Status: http.StatusOK, Body: found.body, Header: mitm.Header{
		{Name: "Content-Type", Value: found.contentType}, {Name: protocol.CacheHeader, Value: mark}, {Name: "Age", Value: age},
	}}
}

// roundingError lets a similarity of 1 match the same meaning.
const roundingError = 1e-6

func holdsAny(body []byte, fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		value := gjson.GetBytes(body, field)
		return value.Type != gjson.Null && value.Type != gjson.False && value.Raw != "[]"
	})
}

// digestOf binds content to the key's subject and to all else that shapes a reply.
func (q *clientRequest) digestOf(content []byte) digest {
	header, sum := q.received.Header, sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %q\n", q.principal.Subject, q.received.URI,
		header.Values("Anthropic-Version"), header.Values("Anthropic-Beta"), header.Values("Openai-Beta"))
	sum.Write(content)
	return digest(sum.Sum(nil))
}

// embedQuestion splits a call into its last question, as an embedding, and all the rest. Meaning is nil for a call
// that must match exactly. Charge, unless nil, books the embedding to the key.
func (q *clientRequest) embedQuestion() (setting digest, meaning []float32, charge func()) {
	body, target := q.inspected.Body, q.document.Inference.Embeddings
	if target == nil || q.inspected.Kind != provider.Inference || holdsAny(body, "tools", "functions", "mcp_servers", "web_search_options", "cachedContent") {
		return setting, nil, nil
	}
	path := questionPath(body)
	question := gjson.GetBytes(body, path).Str
	rest, err := sjson.SetBytes(body, path, "")
	// An embedding is charged afterwards, so a key that is spent gets none.
	spent := slices.ContainsFunc(q.account.Engine.Standings(time.Now(), ""), func(s engine.LimitStanding) bool { return s.Remaining == 0 && !s.Monitor })
	if err != nil || question == "" || len(question) > maxQuestion || spent {
		return setting, nil, nil
	}
	meaning, charge = q.embed(target, question)
	return q.digestOf(append([]byte(target.Provider+"/"+target.Model), rest...)), meaning, charge
}

// questionPath finds the text that ends the last turn, if that is the user's.
func questionPath(body []byte) string {
	path := ""
	for _, name := range []string{"messages", "contents", "input"} {
		turns := gjson.GetBytes(body, name)
		if turns.Type == gjson.String {
			return name
		}
		if count := turns.Get("#").Int(); count > 0 {
			path = name + "." + strconv.FormatInt(count-1, 10)
		}
	}
	turn := gjson.GetBytes(body, path)
	if role := turn.Get("role").Str; role != "user" && role != "" {
		return ""
	}
	for _, name := range []string{"content", "parts"} {
		if parts := turn.Get(name); parts.Type == gjson.String {
			return path + "." + name
		} else if parts.IsArray() {
			return fmt.Sprintf("%s.%s.%d.text", path, name, parts.Get("#").Int()-1)
		}
	}
	return ""
}

// embed gives no vector if there is none to be had in time.
func (q *clientRequest) embed(target *policy.Target, text string) (vector []float32, charge func()) {
	to := q.service.pools.of(q.document)[target.Provider]
	if to == nil {
		return nil, nil
	}
	body, _ := json.Marshal(map[string]string{"model": target.Model, "input": text}) // texts always encode
	asked := &mitm.Request{Method: http.MethodPost, URI: "/v1/embeddings", Header: mitm.Header{{Name: "Content-Type", Value: "application/json"}}}
	asked.SetBody(body)
	ctx, cancel := context.WithTimeout(q.r.Context(), embeddingTime)
	defer cancel()
	got := q.send(ctx, &providerRequest{Request: asked, pool: to, model: target.Model})
	if got.Status != http.StatusOK {
		return nil, nil
	}
	return unitVector(got.Body), func() {
		call := q.account.Governor.Overhead(q.newCaller().overheadSender(), governed(to, asked))
		call.PaidWith(got.paidWith)
		got.settle(call)
	}
}

// unitVector reads an embeddings reply, and scales its vector to length one.
func unitVector(reply []byte) (vector []float32) {
	if json.Unmarshal([]byte(gjson.GetBytes(reply, "data.0.embedding").Raw), &vector) != nil {
		return nil
	}
	length := float32(math.Sqrt(dot(vector, vector)))
	if length == 0 {
		return nil
	}
	for i := range vector {
		vector[i] /= length
	}
	return vector
}
