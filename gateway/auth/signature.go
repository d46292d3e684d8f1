package auth

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/time/rate"

	"github.com/edge-governance/edge/gateway/rest"
	"github.com/edge-governance/edge/internal/quickjson"
	"github.com/edge-governance/edge/sync/protocol"
)

// The requests that one device or enrolment token may make to one replica. A device that borrows for each of many
// parallel calls stays well below them.
const (
	requestRate  = 100 // a second
	requestBurst = 300
)

// SignedRequest is a request whose signature is valid, and whose body is still unread.
type SignedRequest struct {
	*http.Request
	protocol.Signer
	writer http.ResponseWriter
}

// CheckSignature refuses a request that is not signed for path. It accepts any key, known or not.
func CheckSignature(w http.ResponseWriter, r *http.Request, path string) (SignedRequest, error) {
	signer, valid := protocol.ReadAuthorization(r.Header.Get("Authorization"), path)
	if !valid {
		return SignedRequest{}, protocol.Refuse(protocol.Unauthenticated, "the request is not signed by a device")
	}
	return SignedRequest{r, signer, w}, nil
}

// Receive reads the body as it was sent.
func (r SignedRequest) Receive(limit int64) ([]byte, error) {
	body, err := rest.ReadBody(r.Request, limit)
	if err != nil {
		return nil, err
	}
	// The deadline would otherwise end a long poll.
	_ = http.NewResponseController(r.writer).SetReadDeadline(time.Time{})
	if !r.Signed(body) {
		return nil, protocol.Refuse(protocol.Unauthenticated, "the body is not the one that was signed")
	}
	return body, nil
}

// Decode unpacks a received body. Unknown fields are ignored, so that a newer agent can talk to this gateway.
func (r SignedRequest) Decode(body []byte, limit int64, into any) (err error) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "":
	case protocol.Encoding:
		body, err = protocol.Decompress(body)
	default:
		return protocol.Refuse(protocol.Malformed, "the body must be plain or %s, not %.40q", protocol.Encoding, encoding)
	}
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) || int64(len(body)) > limit {
		return rest.TooLarge(limit)
	}
	if listsTooMuch(body) {
		return protocol.Refuse(protocol.TooLarge, "the request's lists have more than %d entries", maxListEntries)
	}
	if err == nil {
		err = quickjson.Unmarshal(body, into)
	}
	if err != nil {
		return protocol.Refuse(protocol.Malformed, "the body cannot be read: %.200v", err)
	}
	return nil
}

// Read is Receive and Decode for a small body.
func (r SignedRequest) Read(into any) error {
	body, err := r.Receive(protocol.MaxSmallBody)
	if err != nil {
		return err
	}
	return r.Decode(body, protocol.MaxSmallBody, into)
}

// Flush is rest.Flush.
func (r SignedRequest) Flush(reply any) { rest.Flush(r.writer, reply) }

// Throttle keeps a token bucket for each recent caller. Its zero value is ready.
type Throttle struct {
	buckets sync.Map // name to *rate.Limiter
}

// Allow refuses a device or a token that asks too often.
func (t *Throttle) Allow(name string) error {
	bucket, known := t.buckets.Load(name)
	if !known {
		bucket, _ = t.buckets.LoadOrStore(name, rate.NewLimiter(requestRate, requestBurst))
	}
	if !bucket.(*rate.Limiter).Allow() {
		return &protocol.Error{Code: protocol.TooFrequent, Message: "the gateway is being asked too often", RetryAfter: time.Second}
	}
	return nil
}

// ForgetIdle drops the buckets that are full.
func (t *Throttle) ForgetIdle(context.Context) error {
	for name, bucket := range t.buckets.Range {
		if bucket.(*rate.Limiter).Tokens() >= requestBurst {
			t.buckets.Delete(name)
		}
	}
	return nil
}
