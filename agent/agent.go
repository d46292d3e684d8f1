// Package agent is the daemon on a developer's machine. Open builds its components, Serve lists the loops that run,
// and routes is the table of the control API.
//
// To follow a call, read Listen, which gives the proxy its intercept.Handler. The governor writes the call's record to
// the ledger, and fleet.Member, which the authority runs, uploads it from there.
package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"github.com/edge-governance/edge/agent/allowances"
	"github.com/edge-governance/edge/agent/authority"
	"github.com/edge-governance/edge/agent/budgets"
	"github.com/edge-governance/edge/agent/bypass"
	"github.com/edge-governance/edge/agent/capture"
	"github.com/edge-governance/edge/agent/control"
	"github.com/edge-governance/edge/agent/correction"
	"github.com/edge-governance/edge/agent/execs"
	"github.com/edge-governance/edge/agent/fleetca"
	"github.com/edge-governance/edge/agent/intercept"
	"github.com/edge-governance/edge/agent/inventory"
	"github.com/edge-governance/edge/agent/ledger"
	"github.com/edge-governance/edge/agent/monitor"
	"github.com/edge-governance/edge/agent/query"
	"github.com/edge-governance/edge/agent/statedir"
	"github.com/edge-governance/edge/agent/topups"
	"github.com/edge-governance/edge/agent/trust"
	"github.com/edge-governance/edge/agent/upkeep"
	"github.com/edge-governance/edge/agent/warnings"
	"github.com/edge-governance/edge/internal/govern"
	"github.com/edge-governance/edge/internal/govern/jobs"
	"github.com/edge-governance/edge/internal/govern/logins"
	"github.com/edge-governance/edge/internal/health"
	"github.com/edge-governance/edge/internal/pricefeed"
	"github.com/edge-governance/edge/internal/telemetry"
	"github.com/edge-governance/edge/internal/usage"
	"github.com/edge-governance/edge/mitm"
	"github.com/edge-governance/edge/policy/engine"
	"github.com/edge-governance/edge/sync/lease"
)

// Options configures an agent. Only Dir and Log are required.
type Options struct {
	Dir statedir.Dir
	Log *slog.Logger
	// PolicyFile is an absolute path. When empty, the state folder's policy.yaml applies if there is one.
	PolicyFile string
	// Key is the virtual key to use. When empty, it is the one last chosen, or else the policy's first.
	Key string
	// AllUsers serves every local user, as a system service does, and not only the agent's own.
	AllUsers bool
	// OnDemand stops the agent when its last `edge exec` ends.
	OnDemand bool
	Upstream mitm.Upstream
	// Behind is the folder of the device's enrolled agent, if this is another whose Upstream leads there.
	Behind statedir.Dir
	// Feed says which price feed is read. Left out, none is.
	Feed pricefeed.Source
	// Service is set when the OS runs the agent.
	Service *upkeep.Service

	keepPolicy bool // for a command on a stopped agent
}

// Agent holds one state folder. Open it, Listen and Serve if it is to take traffic, then Close it.
type Agent struct {
	options Options
	log     *slog.Logger
	health  health.Tracker

	ledger     *ledger.Ledger
	engine     *engine.Engine
	leases     *lease.Client
	cas        *trust.CAs
	authority  *authority.Authority
	telemetry  *telemetry.Recorder
	jobs       *jobs.Book
	topUps     *topups.Desk
	governor   *govern.Governor
	budgets    *budgets.Book
	warnings   *warnings.Watcher
	corrector  *correction.Corrector
	allowances *allowances.List
	findings   *inventory.Findings
	inventory  *inventory.Reporter
	reader     *query.Reader
	execs      *execs.Tracker
	capture    *capture.Watcher
	bypasses   *bypass.Watcher
	handler    *intercept.Handler
	monitor    *monitor.Monitor
	exporter   *monitor.Exporter
	upkeep     *upkeep.Tasks // nil unless the OS runs the agent

	// Listen sets these.
	proxy   *mitm.Proxy
	control *control.Server
}

// Open takes the state folder, recovers its counters and puts the policy in force.
// The error is ledger.ErrLocked when another process holds the folder.
func Open(options Options) (_ *Agent, err error) {
	dir, log := options.Dir, options.Log
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w; pass another --state-dir", err)
	}
	a := &Agent{options: options, log: log}

	// What is stored: the records, the CAs, and the counters. The ledger calls restore, which sets engine and leases.
	a.ledger, err = ledger.Open(dir, ledger.Options{Restore: a.restore, Snapshot: a.snapshot, Health: &a.health})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, a.ledger.Close())
		}
	}()
	latest := sync.OnceValues(func() ([]usage.Record, error) { return a.ledger.Last(govern.RecordsToLearnFrom) })
	go func() { _, _ = latest() }() // while the policy compiles
	bundles := dir.Bundles()
	if options.Service != nil {
		bundles = dir.Shared()
	}
	if a.cas, err = trust.Open(dir, bundles, log); err != nil {
		return nil, err
	}

	// The policy, and what applies it to calls.
	a.authority, err = authority.Open(authority.Options{
		Dir: dir, PolicyFile: options.PolicyFile, Key: options.Key, KeepPolicy: options.keepPolicy, OnDemand: options.OnDemand,
		Feed: options.Feed, Transport: func() (http.RoundTripper, error) { return options.Upstream.Transport(a.address()) },
		Enforce: a.cutOutdated,
		Ledger:  a.ledger, Engine: a.engine, Leases: a.leases, CAs: a.cas, Health: &a.health, Log: log,
	})
	if err != nil {
		return nil, err
	}
	managed := func() bool { return a.authority.Current().Managed() }
	loginBook, err := logins.Open(a.ledger, managed)
	if err != nil {
		return nil, err
	}
	a.telemetry = telemetry.New("agent")
	if a.jobs, err = jobs.Open(a.ledger, a.engine); err != nil {
		return nil, err
	}
	if a.topUps, err = topups.Open(a.ledger, a.authority); err != nil {
		return nil, err
	}
	a.governor = govern.New(govern.Options{
		Rules: a.authority.Rules, Engine: a.engine, Journal: a.ledger, Health: &a.health,
		Recorder: a.telemetry, Logins: loginBook, Jobs: a.jobs, Managed: managed, HowToAsk: a.topUps.HowToAsk,
	})
	recent, unread := latest()
	if unread != nil {
		log.Warn("estimates start without the latest calls", "error", unread)
	}
	a.governor.LearnFrom(recent)
	if err := a.openSpending(recent); err != nil {
		return nil, err
	}
	a.corrector = correction.New(a.ledger, a.engine, a.budgets, a.authority, &a.health, log)
	a.corrector.CatchUp() // before the first call meets a budget
	if a.allowances, err = allowances.Open(a.ledger, a.authority); err != nil {
		return nil, err
	}

	// What a fleet's gateway is asked for and told, beside usage, leases and prices.
	fleetRoot := &fleetca.Section{CAs: a.cas.Set, Health: &a.health, Nudge: a.authority.Nudge, Changed: a.authority.NoteFleetRoot}
	a.authority.Carry(fleetRoot)
	if a.findings, err = inventory.OpenFindings(a.ledger); err != nil {
		return nil, err
	}
	a.inventory, err = inventory.OpenReporter(inventory.Options{
		AllUsers: options.AllUsers, Findings: a.findings, Allowances: a.allowances,
		Authority: a.authority, Ledger: a.ledger, Log: log,
	})
	if err != nil {
		return nil, err
	}

	// What serves this machine and its users.
	a.reader = &query.Reader{
		Dir: dir, Feed: options.Feed, Ledger: a.ledger, Engine: a.engine, Leases: a.leases, Authority: a.authority, Logins: loginBook,
		Findings: func() (*inventory.Findings, error) { return a.findings, nil },
	}
	if options.AllUsers {
		if a.reader.Heir, err = a.findings.Heir(); err != nil {
			return nil, err
		}
	}
	a.execs = &execs.Tracker{Authority: a.authority, Reader: a.reader, Budgets: a.budgets, Warnings: a.warnings, Address: a.address, Log: log}
	a.bypasses = bypass.New(bypass.Options{
		AllUsers: options.AllUsers, OnlyClients: options.OnDemand || options.Upstream.Dial != nil, Behind: options.Behind,
		Dir: dir, Address: a.address, Authority: a.authority, Findings: a.findings, Health: &a.health, Log: log,
	})
	a.capture = capture.New(capture.Options{
		AllUsers: options.AllUsers, OffNetwork: options.Upstream.Dial != nil,
		Authority: a.authority, Findings: a.findings, Bypasses: a.bypasses, Execs: a.execs, Health: &a.health, Log: log,
	})
	a.handler = intercept.New(intercept.Options{
		CAs:       a.cas,
		AllUsers:  options.AllUsers,
		Authority: a.authority, Governor: a.governor, Engine: a.engine, Allowances: a.allowances, Capture: a.capture,
		Budgets: a.budgets, Warnings: a.warnings, Bypasses: a.bypasses,
		Ledger: a.ledger, Findings: a.findings, Execs: a.execs, Recorder: a.telemetry, Health: &a.health, Log: log,
	})
	a.monitor = &monitor.Monitor{
		Reader: a.reader, Address: a.address, Ledger: a.ledger, Authority: a.authority, Governor: a.governor, Jobs: a.jobs, Corrector: a.corrector,
		Budgets: a.budgets, Warnings: a.warnings,
		Inventory: a.inventory, Capture: a.capture, FleetRoot: fleetRoot, Recorder: a.telemetry, Health: &a.health, Log: log,
	}
	a.exporter = monitor.NewExporter(a.monitor, options.OnDemand)
	if options.Service != nil {
		a.upkeep = &upkeep.Tasks{
			Service: options.Service, Address: a.address,
			Authority: a.authority, Ledger: a.ledger, Governor: a.governor, Health: &a.health, Log: log,
		}
	}
	return a, nil
}

// Close saves the state and releases the folder.
func (a *Agent) Close() error {
	defer a.authority.Feed.Wait() // once the folder is free, and no command waits
	a.authority.Close()
	defer a.telemetry.Close() // last, so that a slow collector does not hold the folder
	if a.control != nil {
		// The address goes first, since the next agent may take it as soon as the folder is free.
		a.control.Release()
		defer a.control.Close()
	}
	return errors.Join(a.findings.Save(), a.ledger.Close())
}

// restore makes the engine and the lease client from the last snapshot and the calls journalled since.
func (a *Agent) restore(recovery ledger.Recovery) (err error) {
	a.engine, a.leases, err = authority.Restore(a.options.Dir, recovery)
	return err
}

func (a *Agent) snapshot() ([]byte, error) {
	snapshot, _, err := a.engine.Snapshot()
	return snapshot, err
}
