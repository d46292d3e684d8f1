package inference

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/edge-governance/edge/internal/provider"
)

// deepestReference is deeper than any API has one.
const deepestReference = 12

// referenceHints are the texts of which a body with a reference has one, in any format but Responses.
// The last four start the escapes of letters.
var referenceHints = [][]byte{
	[]byte(`file_id"`), []byte(`file_ids"`), []byte(`container"`), []byte(`\u004`), []byte(`\u005`), []byte(`\u006`), []byte(`\u007`),
}

// references are the IDs by which a request names what a provider has stored.
type references struct {
	shared []string // left out
	ids    map[string]bool
}

// referencesIn lists those that are not shared. Of too many, it gives one more than maxReferences.
func referencesIn(format provider.Format, body []byte, shared []string) []string {
	if format != provider.Responses && format != provider.Gemini &&
		!slices.ContainsFunc(referenceHints, func(hint []byte) bool { return bytes.Contains(body, hint) }) {
		return nil
	}
	found := references{shared, map[string]bool{}}
	found.search(gjson.ParseBytes(bytes.TrimPrefix(body, []byte("\uFEFF"))), 0)
	return slices.Sorted(maps.Keys(found.ids))
}

func countMembers(object gjson.Result) (count int) {
	object.ForEach(func(_, _ gjson.Result) bool { count++; return true })
	return count
}

// search enters only what the APIs define, since a tool's schema or arguments may have members of the same names.
func (r *references) search(within gjson.Result, depth int) {
	if within.Type != gjson.JSON || depth > deepestReference {
		return
	}
	// An earlier turn lists the files that its code wrote, and the model does not read them.
	listsOutput := strings.HasSuffix(within.Get("type").Str, "code_execution_output") && countMembers(within) == 2
	within.ForEach(func(name, value gjson.Result) bool {
		switch strings.ToLower(strings.ReplaceAll(name.Str, "_", "")) { // Google takes fileUri and file_uri alike
		case "previousresponseid", "conversation", "containerid", "cachedcontent", "fileids", "vectorstoreids", "filesearchstorenames":
			r.add(value)
		case "fileid":
			if !listsOutput {
				r.add(value)
			}
		case "container":
			r.add(value)
			r.search(value, depth+1)
		case "prompt":
			if value.IsObject() {
				r.add(value)
				value.Get("variables").ForEach(func(_, variable gjson.Result) bool {
					r.search(variable, depth+2)
					return true
				})
			}
		case "skillid":
			if strings.HasPrefix(value.Str, "skill_") { // others are the vendor's own
				r.add(value)
			}
		case "fileuri":
			if link, err := url.Parse(value.Str); err != nil || !strings.HasPrefix(link.Scheme, "http") ||
				strings.Contains(strings.ToLower(link.Host), "generativelanguage.") {
				r.add(value)
			}
		case "input":
			if depth == 0 && value.IsArray() {
				value.ForEach(r.addBareItem)
				r.search(value, depth+1)
			}
		case "", "messages", "system", "content", "output", "source", "file", "images", "mask", "inputimagemask", "tools", "environment", "skills",
			"contents", "systeminstruction", "parts", "filedata", "filesearch", "functionresponse", "requests", "generatecontentrequest":
			r.search(value, depth+1)
		}
		return true
	})
}

// add takes an ID, a list of them, or an object that has one.
func (r *references) add(value gjson.Result) {
	value.ForEach(func(name, id gjson.Result) bool {
		if id.Str != "" && (!value.IsObject() || name.Str == "id") && len(r.ids) <= maxReferences && !slices.Contains(r.shared, id.Str) {
			r.ids[id.Str] = true
		}
		return true
	})
}

// addBareItem adds an item of a Responses call that the provider would have to fill in from its store.
func (r *references) addBareItem(_, item gjson.Result) bool {
	var whole, bare bool
	typed, sealed := item.Get("type").Str != "", item.Get("encrypted_content").Str != ""
	item.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "id", "status", "summary":
		case "type":
			bare = bare || value.Str == "item_reference" || value.Str == "reasoning" && !sealed
		default:
			whole = whole || value.Type != gjson.Null && (typed || name.Str == "role")
		}
		return true
	})
	if item.IsObject() && (bare || !whole) {
		r.add(item)
	}
	return true
}
