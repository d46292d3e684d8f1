package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

// Each binary links only the one that it serves.
var (
	//go:embed web/*.js web/*.css web/*.svg web/developer/*.js web/developer/index.html
	developer embed.FS
	//go:embed web/*.js web/*.css web/*.svg web/admin/*.js web/admin/index.html
	admin embed.FS
)

// types stands in for package mime, which on Windows asks a registry that other programs often get wrong.
var types = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// ServeDeveloper adds the developer's page at / and its files under /ui/. They hold no data.
func ServeDeveloper(mux *http.ServeMux) { serve(mux, developer, "developer/index.html") }

// ServeAdmin adds the admin's page at / and its files under /ui/. They hold no data.
func ServeAdmin(mux *http.ServeMux) { serve(mux, admin, "admin/index.html") }

// serve has the page name its files as ui/EDITION/..., where a browser may keep them for good. A reload would
// otherwise ask after each of dozens of scripts, several round trips deep.
func serve(mux *http.ServeMux, files fs.FS, index string) {
	edition := sync.OnceValue(func() string { return editionOf(files) })
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		page, _ := fs.ReadFile(files, "web/"+index) // it is embedded
		send(w, r, index, bytes.ReplaceAll(page, []byte(`"ui/`), []byte(`"ui/`+edition()+"/")), "no-cache")
	})
	mux.HandleFunc("GET /ui/{file...}", func(w http.ResponseWriter, r *http.Request) {
		name, caching := r.PathValue("file"), "no-cache"
		// During an upgrade, a page may come from one replica and its files from another.
		if folder, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(folder, editionPrefix) {
			if name = rest; folder == edition() {
				caching = "max-age=31536000, immutable"
			}
		}
		if data, err := fs.ReadFile(files, "web/"+name); err == nil {
			send(w, r, name, data, caching)
		} else {
			http.NotFound(w, r)
		}
	})
}

const editionPrefix = "v-"

// editionOf changes with any of the files, which are embedded and so can be read.
func editionOf(files fs.FS) string {
	sum := sha256.New()
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := fs.ReadFile(files, name)
		fmt.Fprintf(sum, "%s %d %s", name, len(data), data)
		return nil
	})
	return fmt.Sprintf("%s%.8x", editionPrefix, sum.Sum(nil))
}

func send(w http.ResponseWriter, r *http.Request, name string, data []byte, caching string) {
	header := w.Header()
	Secure(header)
	header.Set("Content-Type", types[path.Ext(name)])
	header.Set("Cache-Control", caching)
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
