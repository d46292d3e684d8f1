package idle

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachLullAfterWorkIsTrimmedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bytes, trims atomic.Uint64
		go inLulls(t.Context(), bytes.Load, func() { trims.Add(1) })
		for i, step := range []struct{ allocates, trims uint64 }{
			{9 * work, 0}, {work, 0}, {0, 1}, {0, 1}, {work / 2, 1}, {work / 2, 2}, {work, 2}, {0, 3}, {0, 3},
		} {
			bytes.Add(step.allocates)
			time.Sleep(period)
			if synctest.Wait(); trims.Load() != step.trims {
				t.Fatalf("%d trims after period %d, want %d", trims.Load(), i, step.trims)
			}
		}
	})
}
