package provider

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

const (
	byteOrderMark    = "\xef\xbb\xbf"
	maxOtherModels   = 64
	maxStreamOptions = 64 << 10
	settingDepth     = 2 // Code Assist has request.generationConfig.maxOutputTokens
)

// decisive are the members that decide whether a call is allowed and how it is metered, so every parser must
// read them alike. Parsers differ on which of two equal names wins, and Go's ignores letter case.
var decisive = [...]string{"model", "models", "fallbacks", "requests", "params", "stream", "stream_options", "tools", "type", "generate"}

// nameCheck remembers which decisive names one object has had.
type nameCheck [len(decisive)]bool

func (seen *nameCheck) add(m *jsonscan.Member) error {
	name, _ := jsonscan.Text(m.Name)
	for i, want := range decisive {
		// Two letters outside ASCII fold to s and k, and are longer.
		if len(name) < len(want) || name[0]|0x20 != want[0] && name[0] < 0x80 || !bytes.EqualFold(name, []byte(want)) {
			continue
		}
		if seen[i] || !m.Is(want) {
			return ambiguous(want)
		}
		seen[i] = true
	}
	return nil
}

func looksLikeObject(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(bytes.TrimPrefix(body, []byte(byteOrderMark)), " \t\r\n"), []byte("{"))
}

// readJSON fills in the request from its body, in one pass, and returns a WebSocket message's type.
func (r *Request) readJSON(isMessage bool) (kind []byte, err error) {
	text := bytes.TrimPrefix(r.Body, []byte(byteOrderMark))
	offset := len(r.Body) - len(text)
	var seen nameCheck
	object := jsonscan.Members(text)
	for object.Next() {
		m := &object.Member
		// The first fault is the one reported, but a refusal still needs the lane that may follow it.
		if fault := seen.add(m); err == nil {
			if err = fault; err == nil && m.Value[0] != 'n' {
				err = r.readMember(m, offset)
			}
		}
		switch {
		case m.Is("stream_options"):
			r.streamOptions = valueSpan(m, offset)
		case !isMessage:
		case m.Is("type"):
			kind, _ = jsonscan.Text(m.Value)
		case m.Is("stream_id"):
			r.lane = shortText(m.Value)
		case m.Is("previous_response_id"):
			r.previous = shortText(m.Value)
		case m.Is("generate"):
			r.WarmUp = string(m.Value) == "false"
		}
	}
	if object.Err() != nil {
		return nil, fmt.Errorf("the body is not a JSON object: %w", object.Err())
	}
	if err != nil {
		return nil, err
	}
	return kind, checkModel(r.Model)
}

func (r *Request) readMember(m *jsonscan.Member, offset int) error {
	switch string(m.Name) {
	case `"model"`:
		name, ok := jsonscan.Text(m.Value)
		if !ok {
			return errors.New(`"model" must be a string`)
		}
		if r.Endpoint.Model == "" {
			r.Model = string(name)
		}
	case `"modelId"`: // Bedrock's, for a video or a batch
		if name, _ := jsonscan.Text(m.Value); r.Format == Bedrock && r.Endpoint.Model == "" {
			r.Model = string(name)
		}
	case `"service_tier"`, `"serviceTier"`, `"performanceConfig"`:
		r.readTierMember(m.Value)
	case `"speed"`:
		if r.Format == Anthropic && r.Host.Provider == "anthropic" {
			r.readTierMember(m.Value)
		}
	case `"inference_geo"`:
		r.asked.Regional = r.Host.Provider == "anthropic" && string(m.Value) == `"us"`
	case `"stream"`:
		if string(m.Value) != "true" && string(m.Value) != "false" {
			return errors.New(`"stream" must be true or false`)
		}
		r.Stream = m.Value[0] == 't'
	case `"stream_options"`:
		if len(m.Value) > maxStreamOptions {
			return fmt.Errorf(`"stream_options" is larger than %d KB`, maxStreamOptions>>10)
		}
	case `"mcp_servers"`:
		return r.readHosted(m.Value)
	case `"background"`:
		r.Background = r.Background || string(m.Value) == "true"
	case `"models"`, `"fallbacks"`, `"requests"`:
		return r.readOtherModels(m.Value)
	default:
		r.readSetting(m, offset, settingDepth)
	}
	return nil
}

// readSetting looks for the output cap and the tools, down to depth levels of the objects that may hold them.
func (r *Request) readSetting(m *jsonscan.Member, offset, depth int) {
	switch string(m.Name) {
	case `"max_tokens"`, `"max_completion_tokens"`, `"max_output_tokens"`, `"maxOutputTokens"`, `"maxTokens"`, `"num_predict"`:
		r.MaxOutput = max(r.MaxOutput, jsonscan.Count(m.Value))
	case `"tools"`, `"functions"`:
		if r.tools.end == 0 || depth == settingDepth && m.Is("tools") {
			r.tools = valueSpan(m, offset)
			r.asked.SearchPreview = r.Format == Responses && bytes.Contains(m.Value, []byte(`"web_search_preview`))
		}
	case `"request"`, `"generationConfig"`, `"generation_config"`, `"inferenceConfig"`, `"toolConfig"`, `"options"`:
		inner := jsonscan.Members(m.Value)
		for depth > 0 && inner.Next() {
			r.readSetting(&inner.Member, valueSpan(m, offset).start, depth-1)
		}
	}
}

// readOtherModels reads a list of names, of objects with a model, or of batch entries with a model in params.
func (r *Request) readOtherModels(list []byte) error {
	for element := range jsonscan.Elements(list) {
		if err := r.readOtherModel(element, true); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) readOtherModel(value []byte, mayNest bool) error {
	if name, ok := jsonscan.Text(value); ok {
		if !slices.Contains(r.OtherModels, string(name)) {
			r.OtherModels = append(r.OtherModels, string(name))
		}
		if len(r.OtherModels) > maxOtherModels {
			return fmt.Errorf("the request names more than %d models", maxOtherModels)
		}
		return checkModel(string(name))
	}
	var seen nameCheck
	for object := jsonscan.Members(value); object.Next(); {
		err := seen.add(&object.Member)
		if err == nil && (object.Is("model") && object.Value[0] == '"' || object.Is("params") && mayNest) {
			err = r.readOtherModel(object.Value, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func valueSpan(m *jsonscan.Member, offset int) span {
	return span{offset + m.End - len(m.Value), offset + m.End}
}

// shortText copies a string, cut to the longest that is worth keeping.
func shortText(value []byte) string {
	text, _ := jsonscan.Text(value)
	return string(text[:min(len(text), maxModelName)])
}
