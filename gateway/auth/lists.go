package auth

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// maxListEntries is for all the lists in a body together. Decoded, an empty entry can take a hundred times its text.
const maxListEntries = 100_000

// listsTooMuch reports whether a body is past maxListEntries. Of one that is not JSON, it counts the part that is.
func listsTooMuch(body []byte) bool {
	if bytes.Count(body, []byte(","))+bytes.Count(body, []byte("[")) <= maxListEntries {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for entries := 0; entries <= maxListEntries; {
		within, _ := tokens.StackIndex(tokens.StackDepth())
		token, err := tokens.ReadToken()
		if err != nil {
			return false
		}
		if within == '[' && token.Kind() != ']' {
			entries++
		}
	}
	return true
}
