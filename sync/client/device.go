package client

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/edge-governance/edge/sync/protocol"
)

const (
	// callTimeout is on top of any time for which the gateway may hold the call.
	callTimeout = 30 * time.Second
	// compressFrom is the size below which compression saves no packet.
	compressFrom = 1 << 10
)

// Device calls a gateway as the holder of Key.
type Device struct {
	Gateway *Gateway
	Key     ed25519.PrivateKey
	// ConnectWithin, unless zero, fails a call that has no connection by then. The dial goes on, and serves the next
	// call, so a slow network delays syncing and does not prevent it.
	ConnectWithin time.Duration
}

// Enroll joins the fleet.
func (d Device) Enroll(ctx context.Context, request protocol.EnrollRequest) (protocol.Identity, error) {
	return post[protocol.Identity](ctx, d, protocol.EnrollPath, request)
}

// Fork asks for a new identity, to be held by another key.
func (d Device) Fork(ctx context.Context, key ed25519.PrivateKey) (protocol.Identity, error) {
	return post[protocol.Identity](ctx, d, protocol.ForkPath, protocol.ForkRequest{PublicKey: key.Public().(ed25519.PublicKey)})
}

// Sync reports usage and fetches what has changed.
func (d Device) Sync(ctx context.Context, request protocol.SyncRequest) (protocol.SyncReply, error) {
	return post[protocol.SyncReply](ctx, d, protocol.SyncPath, request)
}

// Watch waits for news.
func (d Device) Watch(ctx context.Context, request protocol.WatchRequest) (reply protocol.WatchReply, err error) {
	err = d.post(ctx, protocol.WatchPath, protocol.WatchTime, request, &reply, nil)
	return reply, err
}

// Follow is Watch for a device that watches again and again. It calls hear as soon as the news has arrived, and
// returns when the gateway wants the next watch.
func (d Device) Follow(ctx context.Context, seen protocol.WatchRequest, hear func(protocol.WatchReply)) error {
	var news protocol.WatchReply
	return d.post(ctx, protocol.WatchPath, protocol.WatchTime, protocol.FollowRequest{WatchRequest: seen, Follows: true}, &news, func() { hear(news) })
}

func post[Reply any](ctx context.Context, d Device, path string, request any) (reply Reply, err error) {
	err = d.post(ctx, path, 0, request, &reply, nil)
	return reply, err
}

func (d Device) post(ctx context.Context, path string, hold time.Duration, request, reply any, arrived func()) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if len(body) >= compressFrom {
		body = protocol.Compress(body)
		header.Set("Content-Encoding", protocol.Encoding)
	}
	header.Set("Authorization", protocol.Authorization(d.Key, path, body))
	ctx, cancel := context.WithTimeoutCause(ctx, hold+callTimeout, fmt.Errorf("no answer within %s", hold+callTimeout))
	defer cancel()
	if d.ConnectWithin > 0 {
		var giveUp context.CancelCauseFunc
		ctx, giveUp = context.WithCancelCause(ctx)
		defer giveUp(nil)
		waiting := time.AfterFunc(d.ConnectWithin, func() { giveUp(fmt.Errorf("no connection within %s", d.ConnectWithin)) })
		defer waiting.Stop()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { waiting.Stop() }})
	}
	return d.Gateway.do(ctx, http.MethodPost, path, header, body, reply, arrived)
}
