package ledger

import (
	"encoding/binary"
	"iter"

	bolt "go.etcd.io/bbolt"

	"github.com/edge-governance/edge/internal/usage"
)

const (
	// scanPage is how many records Scan reads in one transaction. A long one would hold up a store that has to grow.
	scanPage = 20_000
	// Scan reads up to scanBatches batches ahead of its visitor, which together fit in a core's cache.
	scanBatch, scanBatches = 256, 4
)

// Scan shows the selected records that have not expired, in order of ending and as corrected. visit must not keep them.
// Another goroutine reads them, since that takes about as long as pricing them.
func (l *Ledger) Scan(selection Selection, visit func(*usage.Record)) error {
	full, empty := make(chan []usage.Record, scanBatches), make(chan []usage.Record, scanBatches)
	for range scanBatches {
		empty <- nil
	}
	var err error
	go func() {
		defer close(full)
		batch := <-empty
		err = l.scan(selection, func(record *usage.Record) {
			if batch = append(batch, *record); len(batch) == scanBatch {
				full <- batch
				batch = <-empty
			}
		})
		full <- batch
	}()
	defer func() { // if visit panics, the reader must still end its transaction
		for batch := range full {
			empty <- batch[:0]
		}
	}()
	for batch := range full {
		for i := range batch {
			visit(&batch[i])
		}
		empty <- batch[:0]
	}
	return err
}

func (l *Ledger) scan(selection Selection, visit func(*usage.Record)) error {
	l.mu.Lock()
	unfolded, unstored := l.unfolded, l.unstored
	l.mu.Unlock()
	var seqs span
	err := l.store.view(func(tx *bolt.Tx) error {
		size := days
		if selection.takesAll() {
			size = timeline
		}
		seqs, unfolded = spanOf(tx, size, selection), notIn(tx, unfolded)
		return nil
	})
	show := func(corrected overlay, record *usage.Record) {
		if selection.has(record) {
			if record.Estimated { // no other is ever corrected
				*record = corrected.reported(*record)
			}
			visit(record)
		}
	}
	for first := seqs.first; first <= seqs.last && err == nil; first += scanPage {
		err = l.store.view(func(tx *bolt.Tx) error {
			corrected := newOverlay(tx, unstored)
			for record := range storedIn(tx, span{first, min(first+scanPage-1, seqs.last)}) {
				show(corrected, record)
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return l.store.view(func(tx *bolt.Tx) error {
		corrected := newOverlay(tx, unstored)
		for _, record := range unfolded {
			show(corrected, &record)
		}
		return nil
	})
}

// spanOf covers the stored records of a selection, by the totals of one level.
func spanOf(tx *bolt.Tx, size level, selection Selection) (seqs span) {
	for key, sealed := range from(tx.Bucket(size.bucket), timeKey(selection.Since.Truncate(size.period))) {
		if selection.endsBy(keyTime(key)) {
			break
		}
		if n := splitKey(key); selection.mayTake(string(n[sessionName]), string(n[userName])) {
			seqs = seqs.union(new(decodeRollup(key, sealed)).span())
		}
	}
	return seqs
}

// storedIn yields the stored records of a span. Each is valid until the next.
func storedIn(tx *bolt.Tx, seqs span) iter.Seq[*usage.Record] {
	return func(yield func(*usage.Record) bool) {
		record, texts := new(usage.Record), usage.Texts{}
		for key, sealed := range storedAs(tx, seqs) {
			if decodeInto(record, texts, key, sealed); !yield(record) {
				return
			}
		}
	}
}

// storedAs yields their keys and sealed values.
func storedAs(tx *bolt.Tx, seqs span) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, sealed []byte) bool) {
		if seqs.last == 0 {
			return
		}
		for key, sealed := range from(tx.Bucket(recordsBucket), numberKey(seqs.first)) {
			if binary.BigEndian.Uint64(key) > seqs.last || !yield(key, sealed) {
				return
			}
		}
	}
}
