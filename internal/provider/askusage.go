package provider

import (
	"bytes"
	"io"
	"slices"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

// AskForUsage makes a Chat stream that would report no usage ask for it. It edits the request's headers and
// returns the body to send, whose length the caller sets. The reply must then go through NewUsageFilter.
func (r *Request) AskForUsage(header Header) (body []byte, asked bool) {
	if r.Kind != Inference || r.Format != Chat || !r.Stream || !r.Host.StreamOptions || r.noStreamOptions || IsSigned(header) {
		return nil, false
	}
	at, options := r.streamOptions, []byte(`{"include_usage":true`)
	for given := jsonscan.Members(r.Body[at.start:at.end]); given.Next(); {
		if !given.Is("include_usage") {
			options = append(append(options, ','), r.Body[at.start:][given.Start:given.End]...)
		} else if string(given.Value) == "true" {
			return nil, false
		}
	}
	options = append(options, '}')
	if at.end == 0 {
		at.start = bytes.LastIndexByte(r.Body, '}')
		at.end, options = at.start, append([]byte(`,"stream_options":`), options...)
	}
	header.Del("Content-Encoding")
	header.Set("Accept-Encoding", "identity")
	if r.Edited { // the body is a copy already, and a request has room for only one
		return slices.Replace(r.Body, at.start, at.end, options...), true
	}
	return slices.Concat(r.Body[:at.start], options, r.Body[at.end:]), true
}

// maxFilteredLine bounds memory. A longer line passes as it is; the line with the usage is short.
const maxFilteredLine = 1 << 20

// NewUsageFilter takes out of a reply what AskForUsage added: the chunk with the usage, and the null usage in
// the others. Each line is written on as soon as it ends. The reply's headers are edited, so send them after.
// The filter must be closed; that does not close dst.
func NewUsageFilter(header Header, dst io.Writer) io.WriteCloser {
	f := &usageFilter{dst: dst}
	list, err := codingsOf(header)
	if f.unreadable = err != nil; f.unreadable {
		return f
	}
	header.Del("Content-Length")
	if list == nil {
		return f
	}
	header.Del("Content-Encoding")
	return decodingFilter{newPushDecoder(list, f), f}
}

// decodingFilter serves a provider that compresses although it was asked not to.
type decodingFilter struct {
	*pushDecoder
	filter *usageFilter
}

func (d decodingFilter) Close() error {
	if err := d.pushDecoder.Close(); err != nil {
		return err
	}
	return d.filter.Close()
}

type usageFilter struct {
	dst        io.Writer
	unreadable bool
	line, out  []byte
	overlong   bool // the rest of this line passes as it is
	dropped    bool // the last line was, so the blank one after it is too
}

func (f *usageFilter) Write(p []byte) (int, error) {
	if f.unreadable {
		return f.dst.Write(p)
	}
	f.out = f.out[:0]
	for part := range bytes.Lines(p) {
		ended := part[len(part)-1] == '\n'
		switch {
		case f.overlong || len(f.line)+len(part) > maxFilteredLine:
			f.out, f.line, f.overlong = append(append(f.out, f.line...), part...), f.line[:0], !ended
		case ended && len(f.line) == 0:
			f.filterLine(part)
		default:
			if f.line = append(f.line, part...); ended {
				f.filterLine(f.line)
				f.line = f.line[:0]
			}
		}
	}
	return len(p), f.send(f.out)
}

func (f *usageFilter) Close() error {
	rest := f.line
	f.line = nil
	return f.send(rest)
}

func (f *usageFilter) send(p []byte) (err error) {
	if len(p) > 0 {
		_, err = f.dst.Write(p)
	}
	return err
}

func (f *usageFilter) filterLine(line []byte) {
	wasDropped := f.dropped
	f.dropped = false
	if wasDropped && len(bytes.TrimSpace(line)) == 0 {
		return
	}
	data, isData := bytes.CutPrefix(line, []byte(dataField))
	if !isData {
		f.out = append(f.out, line...)
		return
	}
	cut, onlyUsage := findUsage(data)
	if f.dropped = onlyUsage; !onlyUsage {
		f.out = append(append(f.out, line[:len(dataField)+cut.start]...), data[cut.end:]...)
	}
}

// findUsage gives the span of a chunk's null usage with its comma, and reports whether the chunk is there only
// to carry usage.
func findUsage(chunk []byte) (null span, onlyUsage bool) {
	var hasUsage, hasMore, wasFirst bool
	previousEnd := 0
	object := jsonscan.Members(chunk)
	for ; object.Next(); previousEnd = object.End {
		if wasFirst {
			null.end, wasFirst = object.Start, false
		}
		switch {
		case object.Is("choices"):
			hasMore = hasMore || bytes.IndexByte(object.Value, '{') >= 0
		case object.Is("error"):
			hasMore = true
		case !object.Is("usage"):
		case object.Value[0] != 'n':
			hasUsage = true
		case previousEnd == 0:
			null, wasFirst = span{object.Start, object.End}, true
		default:
			null = span{previousEnd, object.End}
		}
	}
	if object.Err() != nil {
		return span{}, false
	}
	return null, hasUsage && !hasMore
}
