package load

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
)

// work is one thing that a tool does, over and over.
type work struct {
	name      string
	size      int // of the request
	reply     reply
	reconnect bool
	allNew    bool // no message has been sent before; otherwise only the last is new, as in a conversation
	withCard  bool // the prompt holds a card number, which is redacted
	pictures  int  // screenshots in the conversation, beside its size
	cold      bool // each call follows another proxy's, and so finds the processor's caches cold
	offer     offer
	onSocket  bool
}

func works() (all []work) {
	for _, offer := range offers {
		for _, w := range []work{
			{name: "1KB", size: 1 << 10, reply: whole},
			{name: "cold", size: 1 << 10, reply: whole, cold: true},
			{name: "turn", size: 400 << 10, reply: streamed},
			{name: "first", size: 400 << 10, reply: streamed, allNew: true},
			{name: "redacted", size: 400 << 10, reply: streamed, withCard: true},
			{name: "connection", size: 1 << 10, reply: whole, reconnect: true},
			{name: "gzip", size: 400 << 10, reply: compressed},
			{name: "pictures", size: 400 << 10, reply: streamed, pictures: 8},
			{name: "paced", size: 1 << 10, reply: paced},
			{name: "4MB", size: 4 << 20, reply: streamed},
			{name: "40MB", size: 40 << 20, reply: streamed, allNew: true},
		} {
			w.name, w.offer = string(offer)+"/"+w.name, offer
			all = append(all, w)
		}
	}
	return append(all,
		work{name: "websocket/turn", size: 400 << 10, offer: http1Only, onSocket: true},
		work{name: "websocket/first", size: 400 << 10, offer: http1Only, onSocket: true, allNew: true})
}

var rivals = flag.String("rivals", "relay,goproxy,squid,mitmproxy", "the proxies to compare Edge with")

// startAll lists a direct call first, and Edge last.
func (s *site) startAll() []*contender {
	all := []*contender{s.contender("direct", "", nil, "")}
	for name := range strings.FieldsFuncSeq(*rivals, unicode.IsPunct) {
		switch name {
		case "squid":
			all = append(all, s.startSquid())
		case "mitmproxy":
			all = append(all, s.startMitmproxy())
		default:
			all = append(all, s.startGoRival(name))
		}
	}
	return append(all, s.startEdge())
}

// runner does a work through one contender.
type runner struct {
	name    string
	via     *contender // set for a work
	run     func() error
	samples []time.Duration
	runs    int // timed or not
}

// runners leaves out Squid where it lacks the protocol. Each has done the work once.
func (w work) runners(t testing.TB, contenders []*contender) (runners []*runner) {
	body := messagesRequest(w.size, w.reply)
	if w.onSocket {
		body = socketTurn(w.size)
	}
	if w.withCard {
		body = bytes.Replace(body, []byte(`"text":"`), []byte(`"text":"Pay with 4539 1488 0343 6467. `), 1)
	}
	body = withPictures(body, w.pictures)
	renew := renewer(body, w.allNew)
	for _, c := range contenders {
		if c.name == "squid" && (w.offer == http2Only || w.onSocket) {
			continue
		}
		send := w.through(t, c.client(w.offer), body)
		r := &runner{name: c.name, via: c, run: func() error { renew(); return send() }}
		r.time(t)
		r.samples, r.runs = nil, 0
		runners = append(runners, r)
	}
	return runners
}

func (w work) through(t testing.TB, client *client, body []byte) func() error {
	ctx := context.Background() // one that can end would cost each call a watcher
	if w.onSocket {
		socket := check(client.dialSocket(ctx))(t)
		t.Cleanup(func() { _ = socket.CloseNow() })
		return func() error { return client.takeTurn(ctx, socket, body) }
	}
	return func() error {
		if w.reconnect {
			defer client.CloseIdleConnections()
		}
		return client.call(ctx, w.reply, body)
	}
}

func (r *runner) time(t testing.TB) {
	start := time.Now()
	if err := r.run(); err != nil {
		t.Fatalf("%s: %v", r.name, err)
	}
	r.samples = append(r.samples, time.Since(start))
	r.runs++
}

// watchCosts reports the proxy's processor time, and its reads and writes, for each run until report is called.
// On a busy machine they say more than latency does.
func (r *runner) watchCosts(b *testing.B) (report func()) {
	readsAndWrites := func() float64 { return r.via.reading("io", "syscr") + r.via.reading("io", "syscw") }
	used, made := r.via.processorTime(), readsAndWrites()
	return func() {
		b.ReportMetric((r.via.processorTime()-used).Seconds()*1e6/float64(r.runs), r.name+"-cpu-µs")
		b.ReportMetric((readsAndWrites()-made)/float64(r.runs), r.name+"-syscalls")
	}
}

// micros is a percentile of the samples, in microseconds.
func (r *runner) micros(percentile int) float64 {
	slices.Sort(r.samples)
	return r.samples[len(r.samples)*percentile/100].Seconds() * 1e6
}

// interleave times the runners by turns, in a new order each round, so that none always follows the same one.
// Unless cold, a turn lasts 20 ms and starts with an untimed run, which takes up what the last proxy left behind.
func interleave(b *testing.B, runners []*runner, cold bool) {
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		for _, i := range random.Perm(len(runners)) {
			r := runners[i]
			if r.time(b); cold {
				continue
			}
			r.samples = r.samples[:len(r.samples)-1]
			for start := time.Now(); time.Since(start) < 20*time.Millisecond; {
				r.time(b)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLatency reports the median of a direct call, what each proxy adds to it, and Edge's share of that.
func BenchmarkLatency(b *testing.B) {
	contenders := newSite(b).startAll()
	for _, w := range works() {
		b.Run(w.name, func(b *testing.B) {
			runners := w.runners(b, contenders)
			for _, r := range runners {
				if r.name == "goproxy" || r.name == "edge" {
					defer r.watchCosts(b)()
				}
			}
			interleave(b, runners, w.cold)
			direct, edge := runners[0], runners[len(runners)-1]
			added := func(r *runner, percentile int) float64 { return r.micros(percentile) - direct.micros(percentile) }
			b.ReportMetric(direct.micros(50), "direct-µs")
			for _, r := range runners[1:] {
				b.ReportMetric(added(r, 50), "+"+r.name+"-µs")
				if r.name == "goproxy" || r.name == "mitmproxy" {
					b.ReportMetric(added(edge, 50)/added(r, 50), "edge/"+r.name)
				}
				if r.name == "goproxy" && len(r.samples) >= 300 {
					b.ReportMetric(edge.micros(99)/r.micros(99), "edge/goproxy-p99")
				}
			}
		})
	}
}

// The comparison is fair only if every proxy carries every work, and Edge governs each call.
func TestTheBenchmarkedCallsAreAllMetered(t *testing.T) {
	s := newSite(t)
	contenders := s.startAll()
	for _, w := range works() {
		t.Run(w.name, func(t *testing.T) {
			w.size = min(w.size, 1<<20)
			w.runners(t, contenders)
		})
	}
	redacted := 0
	for _, record := range s.Log() {
		redacted += len(record.Findings.Withheld())
		if record.Session != "session-1" && record.Host == anthropicHost {
			t.Errorf("a call was put to the session %q", record.Session)
		}
	}
	if redacted != len(offers) {
		t.Errorf("%d values were redacted, want %d", redacted, len(offers))
	}
	total := s.Usage().Total
	if got, want := fmt.Sprint(total.Requests, total.EstimatedRequests), fmt.Sprint(len(works()), 0); got != want {
		t.Errorf("requests and estimated requests are %s, want %s", got, want)
	}
}
