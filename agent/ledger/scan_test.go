package ledger

import (
	"testing"

	"github.com/edge-governance/edge/internal/usage"
)

func TestScanKeepsItsOrderAndOutlivesItsVisitor(t *testing.T) {
	const calls = 2*scanBatch*scanBatches + 1
	r := fresh(t)
	for i := range calls {
		if r.complete(call(1)); i == calls-scanBatch {
			check(t, r.Checkpoint())
		}
	}
	var scanned []usage.Record
	check(t, r.Scan(Selection{}, func(record *usage.Record) { scanned = append(scanned, *record) }))
	same(t, "scanned", scanned, all(r.Ledger))

	func() {
		defer func() { same(t, "panic", recover(), any("visitor")) }()
		_ = r.Scan(Selection{}, func(*usage.Record) { panic("visitor") })
	}()
	same(t, "open transactions", r.store.db.Load().Stats().OpenTxN, 0)
}
