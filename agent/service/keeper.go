package service

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/kardianos/service"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/edge-governance/edge/agent/client/launch"
	"github.com/edge-governance/edge/agent/idle"
	"github.com/edge-governance/edge/agent/statedir"
)

const (
	restartPause  = 50 * time.Millisecond
	retryPause    = time.Second
	startPatience = 30 * time.Second
	// stopPatience covers the calls in flight and the tunnels of a worker that has been told to stop.
	stopPatience = 50 * time.Second
	// relayHeadStart lets the relay be waiting for the port when it is closed.
	relayHeadStart = 150 * time.Millisecond
)

// Name is the service's on Windows, the one system that asks a running service for it.
const Name = "Edge"

// EventSource is its name in the Windows event log, where "Edge" is Microsoft's browser.
const EventSource = "EdgeGovernance"

// keeper implements service.Interface.
type keeper struct {
	dir      statedir.Dir
	settings Settings
	output   io.Writer
	log      *slog.Logger
	port     *port
	stop     context.CancelFunc
	running  sync.WaitGroup // the loop and every worker
}

// Keep runs the service until its manager stops it.
func Keep(dir statedir.Dir) error {
	settings, err := LoadSettings(dir)
	if err != nil {
		return err
	}
	k := &keeper{dir: dir, settings: settings, output: os.Stderr}
	managed, err := service.New(k, &service.Config{Name: Name})
	if err != nil {
		return err
	}
	if settings.LogFile != "" {
		k.output = &lumberjack.Logger{Filename: settings.LogFile, MaxSize: 5, MaxBackups: 1} // in megabytes
	} else if k.output, err = systemLog(managed); err != nil {
		return err
	}
	k.log = slog.New(slog.NewTextHandler(k.output, nil))
	return runManaged(managed, settings)
}

func (k *keeper) Start(service.Service) (err error) {
	if k.port, err = takePort(k.settings.Address); err != nil {
		k.log.Error("the proxy's port cannot be taken", "error", err)
		return err
	}
	var ctx context.Context
	ctx, k.stop = context.WithCancel(context.Background())
	k.running.Go(func() { k.keep(ctx) })
	go idle.Trim(ctx)
	return nil
}

// Stop leaves a relay on the port, for the shells that are open.
func (k *keeper) Stop(managed service.Service) error {
	if err := k.settings.StartRelay(k.dir); err != nil {
		k.log.Info("no relay takes over the port, as is usual at shutdown", "error", err)
	} else {
		time.Sleep(relayHeadStart)
	}
	return k.Shutdown(managed)
}

// Shutdown is called in place of Stop when Windows shuts down.
func (k *keeper) Shutdown(service.Service) error {
	k.stop()
	k.port.close()
	k.running.Wait()
	return nil
}

func (k *keeper) keep(ctx context.Context) {
	for reported := ""; ctx.Err() == nil; time.Sleep(restartPause) {
		err := k.work(ctx)
		if err == nil || ctx.Err() != nil {
			reported = ""
			continue
		}
		if err.Error() != reported {
			reported = err.Error()
			k.log.Error("the agent cannot start, so AI calls are refused and other traffic is tunnelled", "error", err)
		}
		if err := k.standBy(ctx, err); err != nil {
			k.log.Error("the standby cannot serve", "error", err)
			time.Sleep(retryPause)
		}
	}
}

// work starts a worker and returns when it has given up the state folder. The error says why it never took it.
func (k *keeper) work(ctx context.Context) error {
	command := k.settings.command("work", k.dir)
	worker := exec.CommandContext(ctx, command[0], command[1:]...)
	input, err := worker.StdinPipe()
	if err != nil {
		return err
	}
	said, output, err := os.Pipe()
	if err != nil {
		return err
	}
	defer said.Close()
	worker.Stdout, worker.Stderr, worker.Cancel = output, k.output, input.Close
	worker.WaitDelay = stopPatience
	k.port.pass(worker)
	if err := errors.Join(worker.Start(), output.Close()); err != nil {
		return err
	}
	k.running.Go(func() {
		if err := worker.Wait(); err != nil && ctx.Err() == nil {
			k.log.Error("the agent ended", "error", err)
		}
	})
	hung := time.AfterFunc(startPatience, func() { _ = worker.Process.Kill() })
	heard := bufio.NewReader(said)
	line, _ := heard.ReadString('\n')
	hung.Stop()
	if line = strings.TrimSpace(line); line != launch.Ready {
		return errors.New(cmp.Or(line, "it ended as it started"))
	}
	k.log.Info("the agent is running", "pid", worker.Process.Pid, "address", k.settings.Address)
	if fallsSilent(heard) {
		k.log.Error("the agent has hung, and is replaced", "pid", worker.Process.Pid)
		_ = worker.Process.Kill() // fails only if it has ended
	}
	return nil
}

// standBy serves the port until it is time to try the agent again.
func (k *keeper) standBy(ctx context.Context, cause error) error {
	listener, err := k.port.listener()
	if err != nil {
		return err
	}
	settings, err := LoadSettings(k.dir) // an upgrade may have changed the way out
	if err != nil {
		settings = k.settings
	}
	standby := &standby{settings: settings, report: StandbyReport{Reason: cause.Error(), Failed: time.Now()}}
	proxy, err := standby.serve(listener)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
	proxy.StopAccepting()
	go finish(proxy)
	return nil
}
