// Package idle gives a daemon's spare memory back to the system while it has nothing to do.
package idle

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	period = 20 * time.Second
	// work is the least allocation that counts as such. It is well above what an agent's timers allocate in a period.
	work = 1 << 20
)

// Mapping calls use with an address in a file's mapping, and keeps the file mapped until that returns.
type Mapping func(use func(address uintptr))

// Trim gives memory back in each lull that follows work, until ctx ends: the free part of the heap and, on Linux, the
// pages of the program and of the mappings. Those stay in the system's cache, so using them again reads no disk.
func Trim(ctx context.Context, mappings ...Mapping) {
	inLulls(ctx, allocated, func() {
		runtime.GC() // a sync.Pool keeps its content through one collection
		debug.FreeOSMemory()
		dropPages(mappings)
	})
}

func inLulls(ctx context.Context, allocated func() uint64, trim func()) {
	var last, due uint64
	for ticks := time.Tick(period); ; last = allocated() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := allocated(); now >= due && now-last < work {
			trim()
			due = allocated() + work
		}
	}
}

// allocated counts bytes since the process started.
func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
