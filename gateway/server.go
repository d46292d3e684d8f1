// Package gateway is the fleet's server. It keeps all its state in the database, so any replica can answer any request.
//
// This package only joins the parts: Open builds them, routes.go lists what they answer, and background.go what they
// do by themselves.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/edge-governance/edge/gateway/approvals"
	"github.com/edge-governance/edge/gateway/audit"
	"github.com/edge-governance/edge/gateway/auth"
	"github.com/edge-governance/edge/gateway/auth/sso"
	"github.com/edge-governance/edge/gateway/bifrostsync"
	"github.com/edge-governance/edge/gateway/devices"
	"github.com/edge-governance/edge/gateway/devices/enroll"
	"github.com/edge-governance/edge/gateway/devices/exchange"
	"github.com/edge-governance/edge/gateway/events"
	"github.com/edge-governance/edge/gateway/findings"
	"github.com/edge-governance/edge/gateway/grants"
	"github.com/edge-governance/edge/gateway/identity"
	"github.com/edge-governance/edge/gateway/inference"
	"github.com/edge-governance/edge/gateway/inference/account"
	"github.com/edge-governance/edge/gateway/inference/accountfleet"
	"github.com/edge-governance/edge/gateway/inference/callers"
	"github.com/edge-governance/edge/gateway/inference/redislimit"
	"github.com/edge-governance/edge/gateway/leases"
	"github.com/edge-governance/edge/gateway/metrics"
	"github.com/edge-governance/edge/gateway/overview"
	"github.com/edge-governance/edge/gateway/people"
	"github.com/edge-governance/edge/gateway/pki"
	"github.com/edge-governance/edge/gateway/policies"
	"github.com/edge-governance/edge/gateway/prices"
	"github.com/edge-governance/edge/gateway/spending"
	"github.com/edge-governance/edge/gateway/spending/correction"
	"github.com/edge-governance/edge/gateway/spending/rollup"
	"github.com/edge-governance/edge/gateway/store"
	"github.com/edge-governance/edge/gateway/trial"
	"github.com/edge-governance/edge/gateway/webhook"
	"github.com/edge-governance/edge/internal/pricefeed"
	"github.com/edge-governance/edge/internal/telemetry"
	"github.com/edge-governance/edge/sync/protocol"
)

// The default periods of retention.
const (
	DefaultKeepRecords = 90 * 24 * time.Hour
	DefaultKeepTotals  = 3 * 365 * 24 * time.Hour
)

// Options configures a Server.
type Options struct {
	// Database is a PostgreSQL URL or the path of a SQLite file.
	Database string
	// Redis is the URL of the server that keeps the short limits of the inference routes. Without one, leases do.
	Redis string
	// SelfSigned makes tokens pin the certificate of the server's Identity.
	SelfSigned bool
	// CASecretFile holds the secret that encrypts the keys of fleet roots. It is made with the first root.
	CASecretFile string
	// Private says that only this machine can reach the gateway, so that /metrics needs no token.
	Private bool
	// Restored says that the database has just been restored from a backup.
	Restored bool
	// Feed says which price feed is read. Left out, none is.
	Feed pricefeed.Source
	// Thresholds are the percentages of a limit that webhooks are told of.
	Thresholds []int64
	// Each of these is off when nil.
	SSO     *sso.Provider
	Webhook *webhook.Target
	Traces  *telemetry.Collector
	// KeepRecords is how long single calls are kept, and KeepTotals how long their sums are. Zero is the default.
	KeepRecords, KeepTotals time.Duration
	Log                     *slog.Logger
}

// Server is an open gateway and its http.Handler. The methods of its exported parts are the admin operations.
type Server struct {
	Identity   *identity.Identity
	Audit      *audit.Log
	Policies   *policies.Store
	Prices     *prices.Service
	Webhook    *webhook.Outbox
	Admins     *auth.Admins
	Devices    *devices.Registry
	Enrollment *enroll.Service
	Leases     *leases.Service
	Approvals  *approvals.Service
	Grants     *grants.Service
	Findings   *findings.Log
	PKI        *pki.Service
	Bifrost    *bifrostsync.Service
	Overview   *overview.Service
	Callers    *callers.Service
	Reports    *spending.Reports
	Trial      *trial.Service
	People     *people.Service

	log       *slog.Logger
	db        *store.DB
	events    *events.Hub
	recorder  *telemetry.Recorder
	throttle  *auth.Throttle
	signOn    *auth.SignOn
	books     *spending.Books
	corrector *correction.Corrector
	exchange  *exchange.Service
	scraper   *metrics.Scraper
	mux       *http.ServeMux

	// The inference routes. Redis is nil when leases keep every limit.
	redis        *redislimit.Store
	accountFleet *accountfleet.Fleet
	accounts     *account.Registry
	inference    *inference.Service

	// running ends when the server starts to shut down.
	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open connects to the database, preparing it if it is new, and builds each part from those before it.
func Open(ctx context.Context, options Options) (_ *Server, err error) {
	log, hub := cmp.Or(options.Log, slog.New(slog.DiscardHandler)), new(events.Hub)
	db, err := store.Open(ctx, options.Database, hub.Deliver)
	if err != nil {
		return nil, err
	}
	s := &Server{log: log, db: db, events: hub, recorder: telemetry.New("gateway"), throttle: new(auth.Throttle)}
	s.recorder.Trace(options.Traces, metrics.LogTraceFailures(log))
	s.running, s.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	alone := !store.IsPostgres(options.Database) // SQLite has one server

	// What every other part draws on.
	if s.Identity, err = identity.Load(ctx, db, options.SelfSigned); err != nil {
		return nil, err
	}
	if err := rollup.Upgrade(ctx, db); err != nil {
		return nil, err
	}
	s.Audit = &audit.Log{DB: db}
	s.Policies = &policies.Store{DB: db, Replacing: []policies.Step{leases.EditCarrier{Postgres: !alone}.Carry, grants.FollowEdits}}
	s.Webhook = &webhook.Outbox{DB: db, Log: log, Events: hub, Policies: s.Policies, Target: options.Webhook, Thresholds: options.Thresholds}
	s.Prices = &prices.Service{DB: db, Log: log, Events: hub, Identity: s.Identity, Policies: s.Policies, Source: options.Feed}
	if _, err := s.Prices.Latest(ctx); err != nil { // which puts the policy in force too
		return nil, err
	}

	// Who is asking.
	s.Admins = &auth.Admins{DB: db, Policies: s.Policies, Identity: s.Identity, LocalToken: protocol.NewToken(""), SingleSignOn: options.SSO != nil}
	s.signOn = &auth.SignOn{DB: db, Log: log, Policies: s.Policies, Admins: s.Admins, Provider: options.SSO, UserCodes: auth.NewUserCodeLimit()}
	s.Devices = &devices.Registry{DB: db, Policies: s.Policies, Throttle: s.throttle}
	s.Leases = &leases.Service{DB: db, Log: log, Policies: s.Policies, Devices: s.Devices, Webhook: s.Webhook}
	s.Enrollment = &enroll.Service{DB: db, Policies: s.Policies, Identity: s.Identity, Devices: s.Devices, Leases: s.Leases, SignOn: s.signOn, Throttle: s.throttle}
	s.Callers = callers.New(db, hub, s.Policies, s.Prices)

	// A device's sync.
	s.Findings = &findings.Log{DB: db, Webhook: s.Webhook}
	s.books = &spending.Books{
		DB: db, Policies: s.Policies, Pricing: s.Prices, Webhook: s.Webhook, Findings: s.Findings, Recorder: s.recorder,
		KeepRecords: cmp.Or(options.KeepRecords, DefaultKeepRecords), KeepTotals: cmp.Or(options.KeepTotals, DefaultKeepTotals),
	}
	s.PKI = &pki.Service{DB: db, Log: log, Policies: s.Policies, SecretFile: options.CASecretFile}
	s.Approvals = &approvals.Service{DB: db, Policies: s.Policies, Devices: s.Devices, Webhook: s.Webhook, Findings: s.Findings}
	s.Grants = &grants.Service{DB: db, Policies: s.Policies, Webhook: s.Webhook}
	s.exchange = &exchange.Service{
		DB: db, Events: hub, Identity: s.Identity, Policies: s.Policies,
		Books: s.books, PKI: s.PKI, Approvals: s.Approvals, Leases: s.Leases, Grants: s.Grants, Prices: s.Prices,
		Slots: make(chan struct{}, exchange.MaxSyncs), Reserve: make(chan struct{}, exchange.ReservedSyncs),
		Turns: make(chan struct{}, exchange.MaxTurns), Draining: s.running.Done(),
		SendTime: exchange.SendTime, RepollWithin: exchange.RepollWithin, LongestTurn: exchange.LongestTurn,
	}

	if options.Restored {
		if err := s.Leases.BeginRecovery(ctx); err != nil {
			return nil, err
		}
	}

	// The inference routes.
	if options.Redis != "" {
		if s.redis, err = redislimit.Open(options.Redis); err != nil {
			return nil, err
		}
	}
	s.accountFleet = &accountfleet.Fleet{DB: db, Events: hub, Policies: s.Policies, Prices: s.Prices, Books: s.books, Webhook: s.Webhook}
	s.accounts = account.NewRegistry(account.Options{
		DB: db, Fleet: s.accountFleet, Redis: s.redis, Organization: s.Identity.Organization, Recorder: s.recorder, Log: log,
	})
	s.inference, err = inference.New(inference.Options{Accounts: s.accounts, DB: db, Authenticate: s.Callers.Authenticate, Log: log})
	if err != nil {
		return nil, err
	}
	if err := s.accounts.Tend(ctx, alone); err != nil {
		log.Error("the calls of a stopped replica cannot be booked", "error", err)
	}

	// What works from the books.
	s.corrector = correction.New(db, s.books, log)
	s.Bifrost = &bifrostsync.Service{DB: db, Log: log, Policies: s.Policies, Alone: alone}
	s.Overview = &overview.Service{DB: db, Policies: s.Policies, Devices: s.Devices, Leases: s.Leases}
	s.Reports = &spending.Reports{DB: db, Policies: s.Policies, Devices: s.Devices, Accounts: s.accounts, Corrector: s.corrector, KeepTotals: s.books.KeepTotals}
	s.People = &people.Service{DB: db, Policies: s.Policies, Enrollment: s.Enrollment, Leases: s.Leases, Grants: s.Grants, Reports: s.Reports}
	s.Trial = trial.New(db, s.Policies, s.Prices, s.accounts.Flush)
	s.scraper = &metrics.Scraper{
		DB: db, Log: log, Recorder: s.recorder, Admins: s.Admins, Policies: s.Policies, Leases: s.Leases, Webhook: s.Webhook,
		Accounts: s.accounts, Corrector: s.corrector, Private: options.Private,
	}

	s.mux = http.NewServeMux()
	for _, route := range s.routes() {
		s.mux.Handle(route.Pattern, route.Handler)
	}
	s.startBackground()
	return s, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Drain ends long polls and background work, so that an http.Server can shut down without waiting for them.
func (s *Server) Drain() { s.stop() }

// Close drains the server and disconnects from the database.
func (s *Server) Close() error {
	s.Drain()
	s.background.Wait()
	if s.redis != nil {
		_ = s.redis.Close() // nothing is left to send
	}
	s.recorder.Close()
	return s.db.Close()
}
