// Package client calls an edge-gateway.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge-governance/edge/internal/parentproxy"
	"github.com/edge-governance/edge/sync/protocol"
)

const maxReply = 256 << 20

// ErrNotSent marks a failure that came before any of the request left this machine.
var ErrNotSent = errors.New("the gateway cannot be reached")

// Gateway is the address of a gateway and the way to trust it. It is safe for concurrent use.
type Gateway struct {
	url   string
	http  *http.Client
	trust *tls.Config
}

// New checks the address. With a pin, only that certificate key is trusted; without, the system's roots are.
func New(address, pin string) (*Gateway, error) {
	address = strings.TrimSpace(address)
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") ||
		parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, errors.New("the gateway's address must look like https://gateway.example.com:7490")
	case parsed.Scheme == "http" && pin != "":
		return nil, fmt.Errorf("this token is for a gateway that uses TLS: use https://%s", parsed.Host)
	case parsed.Scheme == "http" && !IsLoopback(parsed.Hostname()):
		return nil, fmt.Errorf("plain HTTP is only for a gateway on this machine: use https://%s", parsed.Host)
	}
	transport := parentproxy.Own(&http.Transport{
		TLSClientConfig:     trust(pin),
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 20 * time.Second, PingTimeout: 10 * time.Second},
	})
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Gateway{strings.TrimRight(parsed.String(), "/"), &http.Client{Transport: transport, CheckRedirect: stay}, trust(pin)}, nil
}

// IsLoopback reports whether host can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func trust(pin string) *tls.Config {
	if pin == "" {
		return nil
	}
	return &tls.Config{
		InsecureSkipVerify: true, // the pin replaces the check of roots and names
		VerifyConnection: func(state tls.ConnectionState) error {
			if protocol.PinOf(state.PeerCertificates[0]) != pin {
				return errors.New("its certificate is not the one that the token pins")
			}
			return nil
		},
	}
}

// URL is the gateway's address, with no final slash.
func (g *Gateway) URL() string { return g.url }

// Trust checks the gateway's certificate against the pin. It is nil if there is none, and must not be changed.
func (g *Gateway) Trust() *tls.Config { return g.trust }

// Close drops idle connections.
func (g *Gateway) Close() { g.http.CloseIdleConnections() }

// Send makes one request and reads the whole reply, whatever its status. It follows no redirect.
func (g *Gateway) Send(ctx context.Context, method, path string, header http.Header, body []byte) (*Answer, error) {
	response, err := g.open(ctx, method, path, header, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return g.read(response)
}

func (g *Gateway) open(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, g.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := g.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && !connected.Load() {
		return nil, fmt.Errorf("%w at %s: %w", ErrNotSent, g.url, failure.Err)
	} else if ok {
		return nil, g.noAnswer(failure.Err)
	}
	return response, nil
}

func (g *Gateway) read(response *http.Response) (_ *Answer, err error) {
	answer := &Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, maxReply)); err != nil {
		return nil, g.noAnswer(err)
	}
	return answer, nil
}

// Answer is a whole reply.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request and reads the JSON reply. A refusal by the gateway, or by a proxy before it, is a *protocol.Error.
func (g *Gateway) Do(ctx context.Context, method, path string, header http.Header, body []byte, reply any) error {
	return g.do(ctx, method, path, header, body, reply, nil)
}

// do calls arrived, unless that is nil, as soon as reply has been read. It then waits for the end of the response.
func (g *Gateway) do(ctx context.Context, method, path string, header http.Header, body []byte, reply any, arrived func()) error {
	response, err := g.open(ctx, method, path, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A captive portal or a wrong address may answer 200 too, and must not pass for a commit.
	isGateway := response.Header.Get(protocol.VersionHeader) != ""
	if arrived != nil && isGateway && response.StatusCode == http.StatusOK {
		rest := io.LimitReader(response.Body, maxReply)
		if err = json.NewDecoder(rest).Decode(reply); err == nil {
			arrived()
			_, err = io.Copy(io.Discard, rest)
		}
		if err != nil {
			return g.noAnswer(err)
		}
		return nil
	}
	answer, err := g.read(response)
	switch {
	case err != nil:
		return err
	case answer.Status != http.StatusOK:
		return g.refusal(answer)
	case !isGateway || json.Unmarshal(answer.Body, reply) != nil:
		return fmt.Errorf("%s does not answer like an edge-gateway: check the address", g.url)
	}
	return nil
}

func (g *Gateway) noAnswer(err error) error {
	return fmt.Errorf("no answer from the gateway at %s: %w", g.url, err)
}

func (g *Gateway) refusal(response *Answer) error {
	var refusal protocol.Error
	if json.Unmarshal(response.Body, &refusal) != nil || refusal.Message == "" || response.Header.Get(protocol.VersionHeader) == "" {
		refusal = protocol.Error{Message: fmt.Sprintf("%s answered with status %d: check the address, and that the gateway is running", g.url, response.Status)}
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return &refusal
}
