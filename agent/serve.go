package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge-governance/edge/agent/control"
	"github.com/edge-governance/edge/agent/idle"
	"github.com/edge-governance/edge/agent/intercept"
	"github.com/edge-governance/edge/internal/parentproxy"
	"github.com/edge-governance/edge/mitm"
	"github.com/edge-governance/edge/mitm/ca"
)

const (
	// collectAt keeps the agent under 512 MB. At its own pace, the collector lets garbage grow as large as the bodies held.
	collectAt = 416 << 20
	// drainTime is how long a stopping agent lets calls in flight finish.
	drainTime = 30 * time.Second
	// onDemandDrainTime is short: the commands have ended, so what is still open was left behind.
	onDemandDrainTime = time.Second
)

// Listen takes the proxy's loopback address and the control socket, and returns the address in use.
// A service announces itself to its clients.
func (a *Agent) Listen(address string) (netip.AddrPort, error) {
	var err error
	// The socket comes first, so that a command works for whoever has seen the port open.
	if a.control, err = control.Listen(a.options.Dir, a.options.AllUsers); err != nil {
		return netip.AddrPort{}, err
	}
	options := mitm.Options{Handler: a.handler, Leaf: a.cas.Leaf, WayOf: intercept.WayOf, Log: a.log, Upstream: a.options.Upstream}
	direct := http.NewServeMux()
	direct.Handle("GET "+ca.ListsPath, a.cas)
	options.Direct = direct
	if a.upkeep != nil {
		options.Listener = a.upkeep.Service.Listener
		direct.Handle("/", a.upkeep.Service.PAC(a.upkeep.RoutedHosts))
	} else {
		direct.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "This address is the proxy itself; set it as HTTPS_PROXY instead of sending requests to it.", http.StatusBadRequest)
		})
	}
	if a.proxy, err = mitm.Listen(address, options); err != nil {
		if !errors.Is(err, parentproxy.ErrSetting) {
			err = fmt.Errorf("%w; choose another address with --listen", err)
		}
		return netip.AddrPort{}, err
	}
	a.capture.Proxy = a.proxy
	a.cas.Publish(a.proxy.Addr())
	a.control.Handle(a.routes()...)
	a.control.HandlePulse(a.Pulse)
	if a.upkeep != nil {
		err = a.upkeep.Announce()
	}
	return a.proxy.Addr(), err
}

// Pulse returns unless the locks that every call takes are stuck.
func (a *Agent) Pulse() {
	a.engine.Document()
	a.ledger.InFlight()
}

// address is the proxy's. It is zero until Listen.
func (a *Agent) address() netip.AddrPort {
	if a.proxy == nil {
		return netip.AddrPort{}
	}
	return a.proxy.Addr()
}

// cutOutdated closes the connections that the policy in force would treat otherwise.
func (a *Agent) cutOutdated() {
	if a.proxy != nil {
		a.proxy.Cut(intercept.Outdated)
	}
}

// Serve takes traffic until ctx ends, or an on-demand agent falls idle. It then drains the calls in flight.
func (a *Agent) Serve(ctx context.Context) error {
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), collectAt))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if a.options.OnDemand {
		a.execs.StopWhenIdle(stop)
	}
	serveControl := func() {
		if err := a.control.Serve(); err != nil {
			a.log.Error("the control socket failed", "error", err)
			stop()
		}
	}
	go serveControl()
	stateLost := func(reason error) { // the control socket went with the folder, and `edge status` must be able to say so
		a.log.Error("AI calls are refused until the agent is restarted", "error", errors.Join(reason, a.control.ListenAgain(a.options.Dir)))
		go serveControl()
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(a.proxy.Serve)
	loops := []func(context.Context){
		func(ctx context.Context) { a.authority.Run(ctx, drainTime) }, // takes policy in, and sends usage out
		func(ctx context.Context) { a.findings.Run(ctx, a.log) },
		func(ctx context.Context) { a.jobs.Expire(ctx, a.telemetry.Count) },
		func(ctx context.Context) { a.ledger.Watch(ctx, stateLost) },
		func(ctx context.Context) { idle.Trim(ctx, a.ledger.Mapping) },
		a.corrector.Run,
		a.budgets.Run,
		a.inventory.Run,
		a.capture.Run,
		a.bypasses.Run,
		a.exporter.Run,
	}
	if a.upkeep != nil {
		loops = append(loops, a.upkeep.KeepTrusted, a.upkeep.EnrolSilently)
	}
	for _, loop := range loops {
		tasks.Go(func() error { loop(ctx); return nil })
	}
	<-ctx.Done()
	a.execs.Close()
	a.drain()
	defer a.endJob()
	return tasks.Wait()
}

// drain returns once no connection can leave a record. A service's other tunnels stay open for FinishTunnels.
func (a *Agent) drain() {
	if a.upkeep != nil {
		a.upkeep.Drain(a.proxy, intercept.NeedsLedger, drainTime)
		return
	}
	patience := drainTime
	if a.options.OnDemand {
		patience = onDemandDrainTime
	}
	draining, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := a.proxy.Shutdown(draining); err != nil {
		a.log.Warn("connections still open at shutdown were cut")
	}
}

// FinishTunnels waits, once a service's agent is closed, for its other traffic to end. It cuts that when ctx ends.
func (a *Agent) FinishTunnels(ctx context.Context) {
	if a.proxy.Shutdown(ctx) != nil {
		a.log.Info("tunnels still open at shutdown were cut")
	}
}
