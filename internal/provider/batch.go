package provider

import (
	"bufio"
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

// BatchStep is a request's part in the life of a batch.
type BatchStep uint8

// The steps.
const (
	NoBatchStep  BatchStep = iota
	BatchUpload            // stores a file, which may be a batch's input
	BatchSubmit            // starts a batch
	BatchStatus            // reads or cancels one batch, or lists them
	BatchResults           // downloads a batch's results, or a file that may be those
)

var submitSuffixes = []string{"/batches", "/batch/jobs", "/batchPredictionJobs", ":batchGenerateContent", ":asyncBatchEmbedContent"}

// BatchStepOf classifies a request's method and target. For BatchResults it gives the batch's or the file's ID too.
func BatchStepOf(method, target string) (step BatchStep, id string) {
	sent, _, _ := strings.Cut(target, "?")
	clean := cleanPath(sent)
	batch, file := after(clean, "/batches/"), after(clean, "/files/")
	switch {
	case method == http.MethodPost && slices.ContainsFunc(submitSuffixes, func(suffix string) bool { return hasSuffixFold(clean, suffix) }):
		return BatchSubmit, ""
	case method == http.MethodPost && hasSuffixFold(clean, "/files"):
		return BatchUpload, ""
	case method == http.MethodGet && hasSuffixFold(batch, "/results"):
		return BatchResults, firstSegment(batch)
	case method == http.MethodGet && (hasSuffixFold(file, "/content") || hasSuffixFold(file, ":download")):
		return BatchResults, firstSegment(file)
	case batch != "", hasSuffixFold(clean, "/batches"), strings.Contains(clean, "/batch/jobs"):
		return BatchStatus, ""
	}
	return NoBatchStep, ""
}

func firstSegment(path string) string { return path[:strings.IndexAny(path, "/:")] }

// BatchEntry is one of the requests in a batch.
type BatchEntry struct {
	Model     string // empty where the batch names one for all
	MaxOutput int64  // zero without a cap
	Embedding bool
	Body      []byte
}

// ReadBatch visits the requests that a submission holds, and then the IDs of the files that hold the others.
func (r *Request) ReadBatch(visit func(BatchEntry), visitFile func(id string)) {
	body := gjson.ParseBytes(bytes.TrimPrefix(r.Body, []byte(byteOrderMark)))
	inline := firstOf(body, "batch.input_config.requests.requests", "batch.inputConfig.requests.requests", "requests")
	inline.ForEach(func(_, entry gjson.Result) bool {
		visit(batchEntry(entry))
		return true
	})
	eachOf(firstOf(body, "input_file_id", "input_files"), func(file gjson.Result) bool {
		visitFile(file.Str)
		return true
	})
}

// ReadBatchFile visits the requests in an uploaded form's file, if its purpose is a batch.
func ReadBatchFile(header Header, body []byte, visit func(BatchEntry)) {
	const batch = "batch"
	if purpose, _ := io.ReadAll(io.LimitReader(formPart(header, body, "purpose"), int64(len(batch)))); string(purpose) != batch {
		return
	}
	lines := bufio.NewScanner(formPart(header, body, "file"))
	lines.Buffer(nil, MaxBody)
	for lines.Scan() { // the provider refuses a form that is cut short
		if line := bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark)); looksLikeObject(line) {
			visit(batchEntry(gjson.ParseBytes(line)))
		}
	}
}

// formPart is empty if the form is damaged or has no such part.
func formPart(header Header, body []byte, name string) io.Reader {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for {
		part, err := form.NextPart()
		if err != nil {
			return http.NoBody
		}
		if part.FormName() == name {
			return part
		}
	}
}

func batchEntry(entry gjson.Result) BatchEntry {
	request := Request{Body: []byte(firstOf(entry, "params", "body", "request").Raw)}
	for members := jsonscan.Members(request.Body); members.Next(); {
		request.readSetting(&members.Member, 0, settingDepth)
	}
	model := gjson.GetBytes(request.Body, "model").Str
	if checkModel(model) != nil {
		model = ""
	}
	return BatchEntry{model, request.MaxOutput, strings.HasSuffix(entry.Get("url").Str, "/embeddings"), request.Body}
}
