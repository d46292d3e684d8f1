package guard

import (
	"bytes"
	"mime"
	"regexp"
	"strconv"
	"strings"
)

// Upload says that a call's body is a file, or a form with files in it. Only those that are text are searched.
type Upload struct {
	ContentType string
	// IsPart is set where the provider has been told the whole file's size, which an edit would change.
	IsPart bool
}

// StartsAsText reports whether the file in which the first bytes of an upload end may be text.
func StartsAsText(start []byte, contentType string) bool {
	files := filesIn(start, contentType)
	return len(files) == 0 || isTextFile(start[files[len(files)-1].start:])
}

// searchUpload takes the place of run.
func (x *search) searchUpload(contentType string) {
	x.isJSON, x.depth = false, -1 // its files are not wrapped
	for _, file := range filesIn(x.body, contentType) {
		content := x.body[file.start:file.end]
		if !isTextFile(content) {
			continue
		}
		isJSON := isJSONFile(content)
		finds := x.findsInFile(content, isJSON)
		if isJSON {
			walk(content, finds, true)
		}
		for _, f := range finds {
			f.start, f.end, f.Place = file.start+f.start, file.start+f.end, "an uploaded file"
			if f.standing == unparsed {
				f.standing = inText
			}
			x.finds = append(x.finds, f)
		}
	}
}

// withPartLengths corrects the Content-Length of each part of a form that has one and was edited.
func withPartLengths(edited, body []byte, contentType string) (corrected []byte) {
	header := regexp.MustCompile(`(?i)\nContent-Length:[ \t]*(\d+)`)
	originals, done, headers := filesIn(body, contentType), 0, 0
	for i, file := range filesIn(edited, contentType) {
		at, length := header.FindSubmatchIndex(edited[headers:file.start]), file.end-file.start
		if at != nil && i < len(originals) && length != originals[i].end-originals[i].start {
			corrected = strconv.AppendInt(append(corrected, edited[done:headers+at[2]]...), int64(length), 10)
			done = headers + at[3]
		}
		headers = file.end
	}
	if done == 0 {
		return edited
	}
	return append(corrected, edited[done:]...)
}

// isJSONFile goes by the first value, since a batch has one on each line. An INI file starts with a bracket too.
func isJSONFile(content []byte) bool {
	decoder := newDecoder(content)
	first := decoder.PeekKind()
	return (first == '{' || first == '[') && decoder.SkipValue() == nil &&
		strings.IndexByte("{[ ", byteAt(bytes.TrimSpace(decoder.UnreadBuffer()), 0)) >= 0
}

// filesIn gives where the contents of a form's parts stand, which mime/multipart does not tell.
func filesIn(body []byte, contentType string) (files []extent) {
	_, parameters, _ := mime.ParseMediaType(contentType) // a body of any other type is one file
	boundary := []byte("\n--" + parameters["boundary"])
	if parameters["boundary"] == "" || !bytes.Contains(body, boundary) {
		return []extent{whole(body)}
	}
	at, blankLine := 0, regexp.MustCompile(`\n\r?\n`)
	for part := range bytes.SplitSeq(body, boundary) {
		start, end := at, at+len(bytes.TrimSuffix(part, []byte("\r")))
		if blank := blankLine.FindIndex(body[start:end]); blank != nil {
			files = append(files, extent{start + blank[1], end})
		}
		at += len(part) + len(boundary)
	}
	return files
}
