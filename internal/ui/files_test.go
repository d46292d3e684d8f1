package ui_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/edge-governance/edge/internal/ui"
)

func TestABrowserKeepsOnlyTheFilesOfThePagesEdition(t *testing.T) {
	mux := http.NewServeMux()
	ui.ServeAdmin(mux)
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		return reply
	}
	script := regexp.MustCompile(`src="(.*?)"`).FindStringSubmatch(get("/").Body.String())[1]
	for path, kept := range map[string]bool{"/": false, "/" + script: true, "/ui/v-other/admin/main.js": false, "/ui/admin/main.js": false} {
		reply := get(path)
		if caching := reply.Header().Get("Cache-Control"); reply.Code != http.StatusOK || strings.Contains(caching, "immutable") != kept {
			t.Errorf("%s gave %d, %s", path, reply.Code, caching)
		}
	}
}
