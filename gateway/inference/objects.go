package inference

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/mitm"
	"github.com/edge-governance/edge/policy"
)

const (
	// objectLife is how long OpenAI keeps a response, and Anthropic a container.
	objectLife = 30 * 24 * time.Hour
	// maxReferences bounds the stored objects that one request names.
	maxReferences = 10_000
	// idsPerQuery keeps a query within every database's limit on parameters.
	idsPerQuery = 200
	// maxWatched bounds the part of a reply, or of one event, that is searched for IDs. Images make them large.
	maxWatched = 32 << 20
	// keepingTime is how long a reply waits for the database to take its IDs.
	keepingTime = 10 * time.Second
)

// apiFormat is the API that the path belongs to, whether or not its calls are metered in that format.
func (q *clientRequest) apiFormat() provider.Format {
	if strings.HasPrefix(q.path, "/v1/responses") {
		return provider.Responses
	}
	return q.vendor.format
}

// ownershipID stands for the subject's right to one stored object.
func (q *clientRequest) ownershipID(id string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", q.principal.Subject, q.vendor.provider, id))
	return sum[:]
}

// checkReferences refuses a request that names what the company's account holds for anyone else.
func (q *clientRequest) checkReferences() *mitm.Reply {
	if q.vendorPool.personal {
		return nil
	}
	ids := referencesIn(q.apiFormat(), q.decoded.Body, q.document.Inference.SharedObjects)
	if len(ids) > maxReferences {
		return q.refusal(http.StatusRequestEntityTooLarge, policy.CauseTooLarge, fmt.Sprintf("A request may name %d stored objects.", maxReferences))
	}
	foreign, err := q.firstForeign(ids)
	if err != nil {
		return q.errorReply(err)
	}
	if foreign != "" {
		return q.refusal(http.StatusNotFound, "not_found", fmt.Sprintf("%.200q was not made with this virtual key in the last 30 days. "+
			"Send the content itself, or ask your administrator to list it under inference.shared_objects.", foreign))
	}
	return nil
}

func (q *clientRequest) firstForeign(ids []string) (string, error) {
	for some := range slices.Chunk(ids, idsPerQuery) {
		rights, marks := make([]any, len(some)), make([]string, len(some))
		for i, id := range some {
			rights[i], marks[i] = q.ownershipID(id), fmt.Sprint("$", i+1)
		}
		owned, err := store.All(q.service.DB.Read(q.r.Context()), store.One[string],
			"SELECT id FROM inference_objects WHERE id IN ("+strings.Join(marks, ",")+")", rights...)
		if err != nil {
			return "", err
		}
		if at := slices.IndexFunc(some, func(id string) bool { return !slices.Contains(owned, string(q.ownershipID(id))) }); at >= 0 {
			return some[at], nil
		}
	}
	return "", nil
}

// ForgetObjects deletes the rights to objects that their providers no longer have.
func (s *Service) ForgetObjects(ctx context.Context) error {
	return s.DB.Sweep(ctx, "DELETE FROM inference_objects", store.Aged{
		Table: "inference_objects", Where: "TRUE", Column: "created", Before: time.Now().Add(-objectLife).UnixMilli(), Step: time.Minute.Milliseconds(),
	})
}

// objectWatch gives the subject the objects that a reply tells of, before the client can name them. Nil does nothing.
type objectWatch struct {
	request *clientRequest
	paths   []string // of the IDs, in a whole reply or an event
	stream  bool
	pending []byte
	kept    map[string]bool
}

// These paths leave out all that a client or a model can write, such as metadata.
var (
	responsePaths           = []string{"id", "output.#.id", "response.id", "item.id", "response.output.#.id"}
	openAIContainerPaths    = []string{"output.#.container_id", "output.#.environment.container_id", "item.container_id", "item.environment.container_id"}
	anthropicContainerPaths = []string{"container.id", "message.container.id", "delta.container.id"}
)

// watchObjects is nil unless the call may leave something with the provider.
func (q *clientRequest) watchObjects(contentType string) *objectWatch {
	var paths []string
	switch format := q.apiFormat(); {
	case q.vendorPool.personal:
	case format == provider.Responses:
		paths = openAIContainerPaths
		if gjson.GetBytes(q.decoded.Body, "store").Type != gjson.False {
			paths = slices.Concat(paths, responsePaths)
		}
	case format == provider.Anthropic && bytes.Contains(q.decoded.Body, []byte(`"code_execution`)):
		paths = anthropicContainerPaths
	}
	if paths == nil {
		return nil
	}
	return &objectWatch{request: q, paths: paths, stream: strings.HasPrefix(contentType, "text/event-stream"), kept: map[string]bool{}}
}

func (w *objectWatch) see(piece []byte) {
	if w == nil {
		return
	}
	for line := range bytes.Lines(piece) {
		w.pending = append(w.pending, line[:min(len(line), maxWatched-len(w.pending))]...)
		if w.stream && line[len(line)-1] == '\n' {
			w.end()
		}
	}
}

// end reads what is pending.
func (w *objectWatch) end() {
	if w == nil {
		return
	}
	text := w.pending
	w.pending = w.pending[:0]
	if !bytes.Contains(text, []byte(`"id"`)) {
		return
	}
	var fresh []string
	for _, found := range gjson.GetManyBytes(bytes.TrimPrefix(text, []byte("data:")), w.paths...) {
		for _, id := range found.Array() {
			if id.Str != "" && !w.kept[id.Str] {
				w.kept[id.Str], fresh = true, append(fresh, id.Str)
			}
		}
	}
	if len(fresh) > 0 {
		w.request.recordOwnership(fresh)
	}
}

func (q *clientRequest) recordOwnership(ids []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(q.r.Context()), keepingTime)
	defer cancel()
	err := q.service.DB.Write(ctx, func(tx *store.Tx) error {
		for _, id := range ids {
			if _, err := tx.Exec("INSERT INTO inference_objects (id, created) VALUES ($1, $2) ON CONFLICT DO NOTHING", q.ownershipID(id), time.Now().UnixMilli()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		q.service.Log.Error("a stored response cannot be recorded, so its key cannot continue it", "key", q.principal.Subject.Key, "error", err)
	}
}
