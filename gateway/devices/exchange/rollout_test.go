package exchange

import (
	"testing"
	"time"

	"github.com/edge-governance/edge/gateway/events"
)

func TestAPolicyThatCutsTheLastOneShortIsPacedForTheSameFleet(t *testing.T) {
	s := &Service{Events: new(events.Hub), SendTime: time.Minute, RepollWithin: time.Minute}
	for age, want := range map[time.Duration]time.Duration{0: 100 * time.Minute, 199 * time.Minute: 100 * time.Minute, 5 * time.Hour: 0} {
		last := &rollout{began: time.Now().Add(-age), polls: 100, length: 100 * time.Minute}
		if got := s.newRollout(nil, last).length; got != want {
			t.Errorf("%v after the last, it may take %v, want %v", age, got, want)
		}
	}
}
