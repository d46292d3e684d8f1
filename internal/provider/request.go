package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/edge-governance/edge/internal/provider/price"
)

// maxModelName leaves room for a Bedrock ARN.
const maxModelName = 512

// Request is what a request's headers and body say about it.
type Request struct {
	Endpoint
	// Model is the one asked for, in the path or else in the body. It may be empty.
	Model string
	// OtherModels may serve the call too: fallbacks, or the models in a batch.
	OtherModels []string
	// MaxOutput is the client's cap on output tokens, or zero.
	MaxOutput    int64
	Stream       bool
	Subscription bool
	// Background is set on a request for a response that goes on after its reply has ended.
	Background bool
	// WarmUp is set on a Responses turn that asks for no output.
	WarmUp bool
	// Steer is set on a WebSocket message that adds input to a running response, which may start another.
	Steer bool
	// Body is decoded. It shares memory with the body as sent if that was not compressed.
	Body []byte
	// Edited is set once Body is no longer the one that the client sent.
	Edited bool
	// BareTools is set for an app whose MCP tools have no prefix, so that the Result lists the calls of every tool.
	BareTools bool

	asked         price.Extras
	roughMedia    bool // the length of the media asked for is a guess
	tools         span
	streamOptions span
	hosted        []HostedServer
	hostedCount   toolCount
	lane          string // a WebSocket turn's stream_id
	previous      string // its previous_response_id
}

// span is a part of Request.Body.
type span struct{ start, end int }

// Inspect reads a whole request. Its errors can be shown to the user, and never quote the body. Only a request
// that counts is an error for being unreadable.
func (r Endpoint) Inspect(header Header, body []byte) (Request, error) {
	return r.InspectDecoded(header, Decode(context.Background(), header, body, nil))
}

// InspectDecoded is Inspect for a body that has been through Decode.
func (r Endpoint) InspectDecoded(header Header, decoded Decoded) (Request, error) {
	req, err := r.newRequest(header), decoded.Err
	var media order
	if req.Body = decoded.Body; err == nil {
		switch {
		case r.Kind == Inference || looksLikeObject(req.Body):
			_, err = req.readJSON(false)
		case r.Kind == Call:
			err = req.readForm(header.Get("Content-Type"), &media)
		}
	}
	req.readMedia(&media)
	if err != nil {
		req.distrust()
	}
	if !r.Counts() && !isOverBounds(err) {
		err = nil
	}
	return req, err
}

// InspectMessage reads a whole message from the client of a Responses WebSocket, given the handshake's
// headers, and reports whether it starts a turn.
func (r Endpoint) InspectMessage(handshake Header, message []byte) (req Request, isTurn bool, err error) {
	req = r.newRequest(handshake)
	if len(message) > MaxBody {
		return req, false, ErrTooLarge
	}
	req.Body = message
	kind, err := req.readJSON(true)
	if err != nil {
		req.distrust()
	}
	req.Stream, req.Steer = true, string(kind) == "response.steer"
	return req, err == nil && bytes.EqualFold(kind, []byte("response.create")), err
}

// distrust makes a request that could not be read safe to record, and to forward as it is.
func (r *Request) distrust() {
	r.noStreamOptions, r.OtherModels = true, nil
	if checkModel(r.Model) != nil {
		r.Model = ""
	}
}

func (r Endpoint) newRequest(header Header) Request {
	req := Request{Endpoint: r, Model: r.Model, Stream: r.stream}
	req.Subscription = r.OnPlan(header)
	for _, name := range tierHeaders[r.Host.Provider] {
		req.askTier([]byte(header.Get(name)))
	}
	return req
}

// Expected is what the request says will be billed besides tokens. The reply may correct it.
func (r *Request) Expected() price.Extras {
	extras := r.asked
	extras.RegionalHost = r.Host.regional
	return extras
}

// readForm finds the model of an upload, such as audio to transcribe, and what it orders.
func (r *Request) readForm(contentType string, media *order) error {
	_, parameters, _ := mime.ParseMediaType(contentType)
	if parameters["boundary"] == "" {
		return checkModel(r.Model)
	}
	form := multipart.NewReader(bytes.NewReader(r.Body), parameters["boundary"])
	for seen := false; ; {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) && part == nil {
			return checkModel(r.Model)
		} else if err != nil {
			return errors.New("the body is not a valid multipart form")
		}
		if !strings.EqualFold(part.FormName(), "model") {
			media.readPart(part, r.medium)
			continue
		}
		if seen || part.FormName() != "model" {
			return ambiguous("model")
		}
		seen = true
		if name, _ := io.ReadAll(io.LimitReader(part, maxModelName+1)); r.Model == "" {
			r.Model = string(name)
		}
	}
}

func ambiguous(name string) error {
	return fmt.Errorf("the request can be read in two ways: give %q once, spelled exactly so", name)
}

// checkModel keeps out names that no provider has, since a name is stored and shown.
func checkModel(name string) error {
	if len(name) > maxModelName {
		return fmt.Errorf("the model name is longer than %d bytes", maxModelName)
	}
	for _, c := range name {
		if c < ' ' || c > '~' && (c == utf8.RuneError || !unicode.IsPrint(c)) {
			return errors.New("the model name holds a character that cannot be printed")
		}
	}
	if strings.TrimSpace(name) != name {
		return errors.New("the model name starts or ends with a space")
	}
	return nil
}

func firstOf(object gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := object.Get(path); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

// eachOf visits what Array would give, until visit returns false. Array takes 88 bytes for each element of a client's list.
func eachOf(list gjson.Result, visit func(gjson.Result) bool) {
	if list.IsArray() {
		list.ForEach(func(_, element gjson.Result) bool { return visit(element) })
	} else if list.Type != gjson.Null {
		visit(list)
	}
}
