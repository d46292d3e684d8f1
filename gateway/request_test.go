package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge-governance/edge/gateway"
	"github.com/edge-governance/edge/gateway/store/storetest"
	"github.com/edge-governance/edge/internal/testkit"
	"github.com/edge-governance/edge/sync/client"
	"github.com/edge-governance/edge/sync/protocol"
)

func (l *laptop) signed(path string, body []byte) *http.Request {
	request := must(http.NewRequest(http.MethodPost, l.Gateway.URL()+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", protocol.Authorization(l.Key, path, body))
	return request
}

func TestBadDeviceRequestsAreRefusedAndChangeNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, s site) {
		l := s.enrolled("laptop")
		edited := func(edit func(*protocol.SyncRequest)) []byte {
			duplicate := *l
			request := duplicate.request(call(1))
			edit(&request)
			return must(json.Marshal(request))
		}
		good := edited(func(*protocol.SyncRequest) {})
		with := func(body []byte, name, value string) *http.Request {
			request := l.signed(protocol.SyncPath, body)
			request.Header.Set(name, value)
			return request
		}
		sync := func(body []byte) *http.Request { return l.signed(protocol.SyncPath, body) }
		for status, requests := range map[int]map[string]*http.Request{
			http.StatusUnauthorized: {
				"unsigned":          with(good, "Authorization", ""),
				"an admin token":    with(good, "Authorization", "Bearer "+s.Admins.LocalToken.String()),
				"another body":      with(good, "Authorization", protocol.Authorization(l.Key, protocol.SyncPath, nil)),
				"another route":     with(good, "Authorization", protocol.Authorization(l.Key, protocol.WatchPath, good)),
				"an unenrolled key": s.newLaptop().signed(protocol.SyncPath, good),
			},
			http.StatusBadRequest: {
				"cut short":    sync(good[:len(good)/2]),
				"empty":        sync(nil),
				"null":         sync([]byte("null")),
				"deep":         sync([]byte(`{"records":` + strings.Repeat("[", 100_000))),
				"not zstd":     with(good, "Content-Encoding", "zstd"),
				"gzip":         with(good, "Content-Encoding", "gzip"),
				"no epoch":     sync(edited(func(r *protocol.SyncRequest) { r.Epoch = "" })),
				"NUL in epoch": sync(edited(func(r *protocol.SyncRequest) { r.Epoch = "a\x00" })),
				"no schema":    sync(edited(func(r *protocol.SyncRequest) { r.Agent = &protocol.Agent{} })),
				"a short key":  l.signed(protocol.ForkPath, []byte(`{"public_key":"AAAA"}`)),
			},
			http.StatusRequestEntityTooLarge: {
				"a large poll": l.signed(protocol.WatchPath, make([]byte, protocol.MaxSmallBody+1)),
				"a zstd bomb":  with(protocol.Compress(make([]byte, 10*protocol.MaxBody)), "Content-Encoding", "zstd"),
				"a million empty entries": sync(edited(func(r *protocol.SyncRequest) {
					r.Sections = map[string]json.RawMessage{protocol.InventorySection: []byte(`{"inventory":{"items":[` + strings.Repeat("{},", 1e6) + `{}]}}`)}
				})),
				"too many records": sync(edited(func(r *protocol.SyncRequest) { r.Records = make([]json.RawMessage, protocol.MaxRecords+1) })),
			},
		} {
			for what, request := range requests {
				if got, body := testkit.Do(t, http.DefaultClient, request); got != status {
					t.Errorf("%s: got %d %s, want %d", what, got, body, status)
				}
			}
		}
		if device := must(s.Devices.Find(t.Context(), l.identity.Device)); !device.LastSeen.IsZero() || s.total().Requests != 0 {
			t.Errorf("the device is now %+v, with totals %+v", device, s.total())
		}
		if status, body := testkit.Do(t, http.DefaultClient, sync(good)); status != http.StatusOK {
			t.Errorf("the unedited request got %d %s", status, body)
		}
	})
}

func TestTooFrequentRequestsAreRefusedUntilTheRateAllows(t *testing.T) {
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	noisy, quiet := s.enrolled("laptop"), s.enrolled("laptop")
	s.Drain() // background work must not hand a database connection to a request inside the bubble
	synctest.Test(t, func(t *testing.T) {
		ask := func(l *laptop) *httptest.ResponseRecorder {
			reply := httptest.NewRecorder()
			s.ServeHTTP(reply, l.signed(protocol.ForkPath, []byte("{}")))
			return reply
		}
		for i := range 300 {
			if reply := ask(noisy); reply.Code != http.StatusBadRequest {
				t.Fatalf("request %d got %d", i, reply.Code)
			}
		}
		if reply := ask(noisy); reply.Code != http.StatusTooManyRequests || reply.Header().Get("Retry-After") != "1" {
			t.Errorf("past the burst: %d %v", reply.Code, reply.Header())
		}
		if ask(quiet).Code == http.StatusTooManyRequests {
			t.Error("another device was refused")
		}
		if time.Sleep(time.Second); ask(noisy).Code == http.StatusTooManyRequests {
			t.Error("still refused after Retry-After")
		}
	})
}

func TestABusyGatewaySendsDevicesAway(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	l := s.enrolled("laptop")
	s.FillSyncSlots()
	if _, err := l.sync(call(1)); !errors.Is(err, protocol.Busy) || client.RetryAfter(err) == 0 {
		t.Errorf("got %v", err)
	}
}

func TestOneDeviceCannotHoldManyPolls(t *testing.T) {
	t.Parallel()
	s := serve(t, storetest.SQLite(t))
	s.apply(twoTeams)
	l := s.enrolled("laptop")
	must(l.sync())
	ended := make(chan error, 9)
	for range cap(ended) {
		go func() { _, err := l.Watch(t.Context(), l.seen); ended <- err }()
	}
	wantCode(t, "the ninth poll", <-ended, protocol.TooFrequent)
	s.Drain()
	wantCode(t, "a poll at shutdown", <-ended, protocol.Busy)
}

func FuzzSync(f *testing.F) {
	server := must(gateway.Open(context.Background(), gateway.Options{Database: storetest.SQLite(f)}))
	web := httptest.NewServer(server)
	f.Cleanup(func() { web.Close(); server.Close() })
	s := site{Server: server, t: f, url: web.URL}
	s.apply(twoTeams)
	first := s.enrolled("laptop")
	f.Add(must(json.Marshal(first.request(call(1), nil))))
	f.Add([]byte(`{"trail":{"turn":9,"marks":["a"]},"agent":{"schema":["keys"]},"sections":{"leases":{}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		s := site{Server: server, t: t, url: web.URL}
		reply := httptest.NewRecorder()
		if server.ServeHTTP(reply, s.enrolled("laptop").signed(protocol.SyncPath, body)); reply.Code >= http.StatusInternalServerError {
			t.Errorf("got %d %s", reply.Code, reply.Body)
		}
		s.total()
	})
}
