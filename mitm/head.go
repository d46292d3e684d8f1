package mitm

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxHead bounds a request head, a response head and a trailer.
const maxHead = 256 << 10

// malformed is the error for bytes that are not valid HTTP/1. It never quotes them: they may be private.
type malformed string

func (m malformed) Error() string { return string(m) }

const errHeadTooLarge = malformed("the header is larger than 256 KB")

// head is the start of an HTTP/1 request or response.
type head struct {
	method, uri string // of a request
	status      int    // of a response
	reason      string
	http10      bool
	header      Header
	length      int64 // -1 without Content-Length
	chunked     bool
}

// readBlock returns the lines up to and including the next empty one.
func readBlock(in *bufio.Reader) (string, error) {
	block := make([]byte, 0, 1<<10)
	for lineStart := 0; ; {
		part, err := in.ReadSlice('\n')
		if len(block)+len(part) > maxHead {
			return "", errHeadTooLarge
		}
		block = append(block, part...)
		switch line := block[lineStart:]; {
		case err == nil && (len(line) == 1 || string(line) == "\r\n"):
			return string(block), nil
		case err == nil:
			lineStart = len(block)
		case !errors.Is(err, bufio.ErrBufferFull):
			return "", unexpectedEOF(err)
		}
	}
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

func parseFields(block string) (Header, error) {
	const spare = 8 // for the rate headers that an exchange adds
	header := make(Header, 0, strings.Count(block, "\n")+spare)
	for line, rest := cutLine(block); line != ""; line, rest = cutLine(rest) {
		name, value, found := strings.Cut(line, ":")
		field := Field{name, strings.Trim(value, " \t")}
		if !found || !validField(field) {
			return nil, malformed("a header line is malformed")
		}
		header = append(header, field)
	}
	return header, nil
}

func readRequestHead(in *bufio.Reader) (h head, err error) {
	block, err := readBlock(in)
	if block == "\r\n" { // some clients end a body with a stray empty line
		block, err = readBlock(in)
	}
	if err != nil {
		return h, err
	}
	line, fields := cutLine(block)
	h.method, line, _ = strings.Cut(line, " ")
	h.uri, line, _ = strings.Cut(line, " ")
	if !httpguts.ValidHeaderFieldName(h.method) || !validURI(h.uri) {
		return h, malformed("the request line is malformed")
	}
	if err := h.parse(line, fields); err != nil {
		return h, err
	}
	if i := h.header.index("Host"); i < 0 && !h.http10 || h.header[i+1:].index("Host") >= 0 {
		return h, malformed("a request needs exactly one Host header")
	}
	if !h.chunked {
		h.length = max(h.length, 0)
	}
	return h, nil
}

func validURI(uri string) bool {
	return uri != "" && !strings.ContainsFunc(uri, func(r rune) bool { return r <= ' ' || r == 0x7f })
}

func readResponseHead(in *bufio.Reader) (h head, err error) {
	block, err := readBlock(in)
	if err != nil {
		return h, err
	}
	line, fields := cutLine(block)
	version, line, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(line, " ")
	h.status, _ = strconv.Atoi(code)
	h.reason = reason
	if len(code) != 3 || h.status < 100 || !httpguts.ValidHeaderFieldValue(reason) {
		return h, malformed("the status line is malformed")
	}
	err = h.parse(version, fields)
	return h, err
}

// parse reads the fields and the framing, and refuses any framing that two programs could read differently.
func (h *head) parse(version, fields string) (err error) {
	h.http10 = version == "HTTP/1.0"
	if !h.http10 && version != "HTTP/1.1" {
		return malformed("the HTTP version is not 1.0 or 1.1")
	}
	if h.header, err = parseFields(fields); err != nil {
		return err
	}
	h.length = -1
	for _, f := range h.header {
		switch {
		case f.is("Content-Length"):
			length, err := strconv.ParseUint(f.Value, 10, 63)
			if err != nil || h.length >= 0 && h.length != int64(length) {
				return malformed("Content-Length is not a single number")
			}
			h.length = int64(length)
		case f.is("Transfer-Encoding"):
			if h.chunked || h.http10 || len(f.Value) != len("chunked") || !strings.EqualFold(f.Value, "chunked") {
				return malformed("Transfer-Encoding is not a single HTTP/1.1 \"chunked\"")
			}
			h.chunked = true
		}
	}
	if h.chunked && h.length >= 0 {
		return malformed("both Content-Length and Transfer-Encoding are present")
	}
	return nil
}

// closes reports whether the connection ends after this message.
func (h *head) closes() bool {
	return h.http10 || h.header.hasToken("Connection", "close")
}
