package process

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSeveralCoresFindWhatOneWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		pids, holders := random.Perm(random.IntN(100)), random.IntN(5)
		index, fd := firstFound(pids, func(pid int) int { return max(holders-1-pid, -1) })
		want := slices.IndexFunc(pids, func(pid int) bool { return pid < holders })
		if index != want || want >= 0 && fd != holders-1-pids[want] {
			t.Fatalf("found descriptor %d at %d of %v, want it at %d", fd, index, pids, want)
		}
	}
}
