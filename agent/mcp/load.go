package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/jsonc"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edge-governance/edge/agent/internal/regular"
	"github.com/edge-governance/edge/internal/quickjson"
	"github.com/edge-governance/edge/internal/tree"
)

type object = map[string]any

const (
	maxJSON  = 64 << 20 // ~/.claude.json also holds history
	maxOther = 1 << 20
	// maxSettings bounds what is decoded of a large file, which takes up to twenty times its size.
	maxSettings = 4 << 20
)

// load reads a configuration by its file name's ending. Parsers quote the text around a fault, which may be a secret,
// so only the line is taken from their errors. A JSON file that may hold history is read for its servers, under key, alone.
func load(file, key string, withHistory bool) (object, error) {
	decode, limit := decodeJSON, int64(maxOther)
	if withHistory {
		decode, limit = func(data []byte) (object, error) { return decodeServers(data, key) }, maxJSON
	}
	switch filepath.Ext(file) {
	case ".toml":
		decode, limit = decodeTOML, maxOther
	case ".yaml", ".yml":
		decode, limit = decodeYAML, maxOther
	}
	data, err := regular.Read(file, limit)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be read: %w", err)
	}
	return decode(data)
}

func decodeJSON(data []byte) (settings object, err error) {
	if data = jsonc.ToJSONInPlace(data); len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	}
	if quickjson.Unmarshal(data, &settings) != nil {
		return nil, invalidJSON(data)
	}
	return settings, nil
}

// decodeServers keeps only key, at the top and in each remembered project.
func decodeServers(data []byte, key string) (object, error) {
	if data = jsonc.ToJSONInPlace(data); len(bytes.TrimSpace(data)) > 0 && quickjson.Unmarshal(data, &struct{}{}) != nil {
		return nil, invalidJSON(data)
	}
	room := maxSettings
	var pick func(from gjson.Result, top bool) object
	pick = func(from gjson.Result, top bool) object {
		picked := object{}
		from.ForEach(func(name, value gjson.Result) bool {
			switch {
			case name.Str == key:
				var servers any
				room -= len(value.Raw)
				if room >= 0 && quickjson.Unmarshal([]byte(value.Raw), &servers) == nil {
					picked[key] = servers
				}
			case top && name.Str == "projects" && value.IsObject():
				projects := object{}
				value.ForEach(func(path, project gjson.Result) bool {
					room -= len(path.Raw)
					projects[strings.Clone(path.Str)] = pick(project, false)
					return room >= 0 && len(projects) < maxEntries
				})
				picked["projects"] = projects
			}
			return room >= 0
		})
		return picked
	}
	if settings := pick(gjson.ParseBytes(data), true); room >= 0 {
		return settings, nil
	}
	return nil, fmt.Errorf("its MCP settings are larger than %d MB, so they are not listed", maxSettings>>20)
}

func invalidJSON(data []byte) error {
	line := 1
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &struct{}{})); ok {
		line += bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n"))
	}
	return invalid("JSON", line)
}

func decodeTOML(data []byte) (settings object, err error) {
	if err = toml.Unmarshal(data, &settings); err == nil {
		return settings, nil
	}
	line := 0
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = syntax.Position()
	}
	return nil, invalid("TOML", line)
}

// decodeYAML uses a parser that bounds nesting and aliases, since any cloned repository can hold such a file.
func decodeYAML(data []byte) (settings object, err error) {
	if settings, err = tree.ReadSettings(data); err == nil {
		return settings, nil
	}
	line := 0
	if syntax, ok := errors.AsType[*tree.Error](err); ok {
		line = syntax.Line
	}
	return nil, invalid("YAML", line)
}

func invalid(format string, line int) error {
	if line == 0 {
		return fmt.Errorf("it is not valid %s settings, so its servers are not listed", format)
	}
	return fmt.Errorf("line %d is not valid %s settings, so the file's servers are not listed", line, format)
}

// text is the first of the keys that holds a string.
func text(entry object, keys ...string) string {
	for _, key := range keys {
		if value, _ := entry[key].(string); value != "" {
			return value
		}
	}
	return ""
}
