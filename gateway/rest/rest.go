// Package rest is the plumbing of the gateway's HTTP routes: bodies, parameters, replies and errors.
package rest

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/edge-governance/edge/gateway/actor"
	"github.com/edge-governance/edge/internal/strictjson"
	"github.com/edge-governance/edge/sync/protocol"
)

// TransferTime is how long a client may take to send a body, or to take a reply.
const TransferTime = 30 * time.Second

var statusOf = map[protocol.Code]int{
	protocol.Malformed:       http.StatusBadRequest,
	protocol.Unauthenticated: http.StatusUnauthorized,
	protocol.BadToken:        http.StatusUnauthorized,
	protocol.Forbidden:       http.StatusForbidden,
	protocol.Revoked:         http.StatusForbidden,
	protocol.NotFound:        http.StatusNotFound,
	protocol.Conflict:        http.StatusConflict,
	protocol.RecordsLost:     http.StatusConflict,
	protocol.Copied:          http.StatusConflict,
	protocol.TooLarge:        http.StatusRequestEntityTooLarge,
	protocol.TooFrequent:     http.StatusTooManyRequests,
	protocol.Busy:            http.StatusServiceUnavailable,
	protocol.Internal:        http.StatusInternalServerError,
}

// Route is an entry in the gateway's table of routes.
type Route struct {
	Pattern string
	Handler http.Handler
	// Role and Reply are for the OpenAPI document, which leaves out a route with no Reply.
	Role  actor.Role
	Reply reflect.Type
}

// CSV is a reply that is sent as a table.
type CSV func(io.Writer) error

// Sent stands for a reply that has gone ahead of its end, by Flush.
type Sent struct{}

// JSON sends what answer gives: its reply, or the refusal for its error.
func JSON(log *slog.Logger, answer func(http.ResponseWriter, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The deadlines can be set on every connection that net/http serves.
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(TransferTime))
		}
		reply, err := answer(w, r)
		beginReply(w)
		if err != nil {
			status, refusal := RefusalFor(log, r, err)
			if refusal.RetryAfter > 0 {
				w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
			}
			w.WriteHeader(status)
			reply = refusal
		}
		// Writing fails only when the client has gone.
		switch reply := reply.(type) {
		case Sent:
		case CSV:
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			_ = reply(w)
		default:
			_ = json.NewEncoder(w).Encode(reply)
		}
	}
}

// Flush sends a reply now, as one line. It ends when the answer returns, which must then give Sent.
func Flush(w http.ResponseWriter, reply any) {
	beginReply(w)
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	_ = json.NewEncoder(w).Encode(reply)
	_ = http.NewResponseController(w).Flush()
}

func beginReply(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(TransferTime))
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set(protocol.VersionHeader, strconv.Itoa(protocol.Version))
}

// RefusalFor gives what the caller may learn of an error, and logs one that it may not.
func RefusalFor(log *slog.Logger, r *http.Request, err error) (status int, _ *protocol.Error) {
	refusal, shown := errors.AsType[*protocol.Error](err)
	if !shown {
		if r.Context().Err() == nil {
			log.Error("request failed", "route", r.Pattern, "error", err)
		}
		refusal = protocol.Refuse(protocol.Internal, "the gateway could not complete the request; its log says why")
	}
	return statusOf[refusal.Code], refusal
}

// ReadBody reads a body of at most limit bytes.
func ReadBody(r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength <= limit {
		body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
		if err != nil {
			return nil, protocol.Refuse(protocol.Malformed, "the request's body did not arrive whole")
		}
		if int64(len(body)) <= limit {
			return body, nil
		}
	}
	return nil, TooLarge(limit)
}

// TooLarge refuses a body of more than limit bytes.
func TooLarge(limit int64) error {
	return protocol.Refuse(protocol.TooLarge, "the request is larger than the %d KB that this route takes", limit>>10)
}

// Body reads an admin's JSON body of at most limit bytes. A misspelt field is an error.
func Body[T any](r *http.Request, limit int64) (body T, err error) {
	data, err := ReadBody(r, limit)
	if err != nil {
		return body, err
	}
	if err := strictjson.Unmarshal(data, &body); err != nil {
		return body, protocol.Refuse(protocol.Malformed, "the body is not what this route takes: %v", err)
	}
	return body, nil
}
