package gateway_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge-governance/edge/gateway/daemon"
	"github.com/edge-governance/edge/gateway/devices/enroll"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/store/storetest"
	"github.com/edge-governance/edge/internal/testkit"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/client"
	"github.com/edge-governance/edge/sync/lease"
	"github.com/edge-governance/edge/sync/lease/leasetest"
	"github.com/edge-governance/edge/sync/protocol"
)

var (
	connectedDevices = flag.Int("connected", 200, "devices in BenchmarkConnectedDevices")
	earlierAgents    = flag.Bool("earlier-agents", false, "they take a reply only at its end, as version 1 does")
)

const teamSize = 25

// BenchmarkConnectedDevices turns the fleet's kill switch on a real gateway, to which each device holds a poll open over
// TLS. Times count from the admin's request. The switch is in force on a device once that has checked the signature of
// a policy with the switch in it, and is confirmed once the gateway has taken the sync that says so. Meanwhile one more
// device syncs again and again, as one would whose calls need leases.
//
// The devices are in this process, and share the machine with the gateway. They do not compile or store the policy.
func BenchmarkConnectedDevices(b *testing.B) {
	args := []string{"--tls-self-signed"}
	if *loadPostgres {
		args = append(args, "--database", storetest.Postgres(b))
	}
	running := testkit.NewMachine(b).StartGateway(args...)
	admin := must(daemon.Connect(running.URL, strings.Fields(running.Admin("admins", "add", "boss"))[0]))
	fleet := connectFleet(b, running.URL, admin)
	borrower, fleet := fleet[0], fleet[1:]
	for _, device := range fleet {
		go device.keepWatching(b.Context())
	}
	var inForce []time.Duration
	var busy, devicesBusy, confirmed, slowestSync time.Duration
	gateway, self := running.Cmd.Process.Pid, os.Getpid()
	for on := true; b.Loop(); on = !on {
		awaitRest(gateway)
		borrowing, stop := context.WithCancel(b.Context())
		var borrowed sync.WaitGroup
		borrowed.Go(func() {
			for ; borrowing.Err() == nil; time.Sleep(50 * time.Millisecond) {
				asked := time.Now()
				borrower.syncPatiently(b.Context())
				slowestSync = max(slowestSync, time.Since(asked))
			}
		})
		turned, before, devicesBefore := time.Now(), cpuTime(gateway), cpuTime(self)
		must(0, admin.Do(b.Context(), http.MethodPut, "/kill-switch", policies.SwitchRequest{Switch: policies.Switch{Scope: policies.ScopeFleet}, On: &on}, new(any)))
		for _, device := range fleet {
			inForce = append(inForce, (<-device.heard).Sub(turned))
		}
		busy, devicesBusy = max(busy, cpuTime(gateway)-before), max(devicesBusy, cpuTime(self)-devicesBefore)
		for _, device := range fleet {
			confirmed = max(confirmed, (<-device.synced).Sub(turned))
		}
		stop()
		borrowed.Wait()
	}
	slices.Sort(inForce)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(inForce[len(inForce)/2].Seconds(), "s-in-force-on-half")
	b.ReportMetric(slices.Max(inForce).Seconds(), "s-in-force-on-all")
	b.ReportMetric(busy.Seconds(), "s-of-gateway-cpu-until-then")
	b.ReportMetric(devicesBusy.Seconds(), "s-of-devices-cpu-until-then")
	b.ReportMetric(confirmed.Seconds(), "s-confirmed-by-all")
	b.ReportMetric(slowestSync.Seconds(), "s-slowest-sync-meanwhile")
	peak := regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(procFile(gateway, "status"))[1]
	b.ReportMetric(must(strconv.ParseFloat(peak, 64))/1024, "peak-MB")
}

func procFile(process int, name string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", process, name))))
}

func cpuTime(process int) time.Duration {
	const userField, systemField, tick = 13, 14, 10 * time.Millisecond
	fields := strings.Fields(procFile(process, "stat"))
	return time.Duration(must(strconv.Atoi(fields[userField]))+must(strconv.Atoi(fields[systemField]))) * tick
}

// awaitRest waits until the gateway has taken all the polls.
func awaitRest(process int) {
	const look = 500 * time.Millisecond
	for before := -look; cpuTime(process)-before > look/4; time.Sleep(look) {
		before = cpuTime(process)
	}
}

// connectFleet enrols teams that each have a budget, and a key with a budget and a rate for each person.
func connectFleet(b *testing.B, url string, admin *daemon.Client) []*connected {
	var teams, keys strings.Builder
	for team := range *connectedDevices/teamSize + 1 {
		fmt.Fprintf(&teams, "\n- {name: team%d, budgets: [{max_limit: 5000, reset_duration: 1M}]}", team)
		fmt.Fprintf(&keys, "\n- {name: key%d, team: team%[1]d, per: user, budgets: [{max_limit: 500, reset_duration: 1M}],"+
			" rate_limits: [{type: requests, max_limit: 120, reset_duration: 1m}]}", team)
	}
	source := fmt.Appendf(nil, "apps: {approved: [claude-code, codex, gemini-cli]}\nteams:%s\nkeys:%s", &teams, &keys)
	must(0, admin.Do(b.Context(), http.MethodPut, "/policy", source, new(any)))
	fleet := make([]*connected, *connectedDevices+1)
	var enrolling errgroup.Group
	enrolling.SetLimit(32)
	for team, members := range slices.Collect(slices.Chunk(fleet, teamSize)) {
		enrolling.Go(func() error {
			var issued struct{ Token string }
			err := admin.Do(b.Context(), http.MethodPost, "/tokens", enroll.TokenRequest{Keys: []string{fmt.Sprint("key", team)}, Uses: new(int64(teamSize))}, &issued)
			for i := 0; i < len(members) && err == nil; i++ {
				members[i], err = connect(b, url, must(protocol.ParseToken(issued.Token)), fmt.Sprint("dev", team*teamSize+i))
			}
			return err
		})
	}
	return must(fleet, enrolling.Wait())
}

// connected is a device with a connection and a wallet of its own.
type connected struct {
	laptop
	wallet        *leasetest.Agent
	syncing       sync.Mutex
	heard, synced chan time.Time
}

func connect(b *testing.B, url string, token protocol.Token, name string) (*connected, error) {
	_, key, _ := ed25519.GenerateKey(nil)
	c := &connected{heard: make(chan time.Time, 1), synced: make(chan time.Time, 1), laptop: laptop{
		Device: client.Device{Gateway: must(client.New(url, token.Pin)), Key: key}, t: b, agent: protocol.Agent{Name: name, Schema: protocol.OwnSchema()},
	}}
	if err := c.enrol(token.Secret, name, name+"@example.com"); err != nil {
		return nil, err
	}
	first, err := c.sync()
	if err != nil {
		return nil, err
	}
	c.wallet = leasetest.Start(time.Now(), c.read(first.Policy), leasetest.Disk{})
	return c, c.exchange(b.Context())
}

// keepWatching does as the agent does: it checks each policy that a poll brings, polls again when the reply ends, and
// syncs beside that poll if the reply differs from what it had seen. Each new policy must turn the switch.
func (c *connected) keepWatching(ctx context.Context) {
	seen, held, on := c.seen, c.seen.Latest, false
	hear := func(news protocol.WatchReply) {
		if news.Policy != nil {
			if verified := must(news.Policy.Verify(c.identity, held)); verified.Revision != held {
				var document policy.Document
				must(0, json.Unmarshal(verified.Document, &document))
				if held, on = verified.Revision, !on; document.KillSwitch != on {
					c.t.Error("the policy lacks the switch")
				}
				c.heard <- time.Now()
			}
		}
		if news.WatchRequest != seen {
			confirms := news.Latest != seen.Latest
			seen = news.WatchRequest
			go func() {
				c.syncing.Lock()
				defer c.syncing.Unlock()
				c.seen = news.WatchRequest
				if c.syncPatiently(ctx); confirms {
					c.synced <- time.Now()
				}
			}()
		}
	}
	for ctx.Err() == nil {
		if err := c.poll(ctx, seen, hear); err != nil && ctx.Err() == nil {
			panic(err)
		}
	}
}

func (c *connected) poll(ctx context.Context, seen protocol.WatchRequest, hear func(protocol.WatchReply)) error {
	if !*earlierAgents {
		return c.Follow(ctx, seen, hear)
	}
	news, err := c.Watch(ctx, seen)
	if err == nil {
		hear(news)
	}
	return err
}

func (c *connected) syncPatiently(ctx context.Context) {
	backoff := client.NewBackoff()
	err := c.exchange(ctx)
	for ; errors.Is(err, protocol.Busy); err = c.exchange(ctx) {
		time.Sleep(client.RetryAfter(err) + backoff.NextBackOff())
	}
	if err != nil && ctx.Err() == nil {
		c.t.Error(err)
	}
}

func (c *connected) exchange(ctx context.Context) error {
	request := c.request()
	request.Sections = map[string]json.RawMessage{lease.Section: must(json.Marshal(leasetest.Ask(c.wallet, time.Now(), c.wallet.Wallet.Report)))}
	reply, err := c.Sync(ctx, request)
	var granted *lease.Reply
	if err == nil {
		c.trail, err = c.trail.Answered(reply.Turn), json.Unmarshal(reply.Sections[lease.Section], &granted)
	}
	c.wallet.Hear(time.Now(), granted)
	c.wallet.Wallet.Saved()
	return err
}
