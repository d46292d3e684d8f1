package guard

import "github.com/edge-governance/edge/internal/usage"

const (
	// maxFinds bounds memory. It holds for each class, so that a flood of one hides nothing of the other.
	maxFinds = 200_000
	// manyFinds take about a megabyte.
	manyFinds = 2000
)

// crowded lets one Scan at a time go past manyFinds, since a body of a few megabytes can reach maxFinds.
var crowded = make(chan struct{}, 1)

// tally counts the finds of one Scan, with those in its attachments and files.
type tally struct {
	secret, personal int
	// hopeless is set once the call must be refused whatever else it holds.
	hopeless bool
}

// count reports whether one more find is to be kept. It may wait for other Scans.
func (x *search) count(class usage.FindingClass) bool {
	t := x.tally
	count := &t.secret
	if class == usage.Personal {
		count = &t.personal
	}
	if *count++; t.secret+t.personal == manyFinds {
		crowded <- struct{}{}
	}
	if *count == maxFinds+1 && x.rules.ModeFor(class) != Warn {
		t.hopeless = true
	}
	return *count <= maxFinds
}

func (t *tally) keepsAll() bool { return max(t.secret, t.personal) <= maxFinds }

func (t *tally) end() {
	if t.secret+t.personal >= manyFinds {
		<-crowded
	}
	*t = tally{}
}
