package ledger

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edge-governance/edge/internal/usage"
)

// Every zone's midnight falls on a quarter of an hour, so quarters add up to local days wherever the laptop goes.
const (
	quarter = 15 * time.Minute
	day     = 24 * time.Hour
)

// rollup sums the records of one period, and says between which sequence numbers they lie.
type rollup struct {
	usage.Totals
	firstSeq, lastSeq int64
}

func (r *rollup) span() span { return span{uint64(r.firstSeq), uint64(r.lastSeq)} }

const timeKeySize = 8

// timeKey starts the key of every rollup. Times before 1970 count as its start.
func timeKey(start time.Time) []byte { return numberKey(uint64(max(start.Unix(), 0))) }

func keyTime(key []byte) time.Time { return time.Unix(int64(binary.BigEndian.Uint64(key)), 0) }

func (r *rollup) encode() []byte {
	buf := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(r.firstSeq)), uint64(r.lastSeq))
	for _, counter := range r.Counters() {
		buf = binary.AppendUvarint(buf, uint64(*counter))
	}
	return buf
}

// decodeRollup takes counters that the value lacks as zero.
func decodeRollup(key, sealed []byte) (r rollup) {
	r.firstSeq, r.lastSeq = addRollup(&r.Totals, key, sealed)
	return r
}

// addRollup is for the many that a report sums.
func addRollup(sum *usage.Totals, key, sealed []byte) (firstSeq, lastSeq int64) {
	data := unseal(key, sealed)
	first, at := binary.Uvarint(data)
	last, size := binary.Uvarint(data[at:])
	at += size
	counters := sum.Counters()
	for i := 0; i < len(counters) && at < len(data); i++ {
		if data[at] == 0 { // as most are
			at++
			continue
		}
		number, size := binary.Uvarint(data[at:])
		*counters[i] += int64(number)
		at += size
	}
	return int64(first), int64(last)
}

// level is one of the sizes that records are summed in.
type level struct {
	bucket []byte
	period time.Duration
	first  int // the first of the names that it sums by, or nameCount for none
}

var (
	days     = level{daysBucket, day, appName}
	workDays = level{workBucket, day, firstWorkName}
	quarters = level{quartersBucket, quarter, appName}
	minutes  = level{minutesBucket, time.Minute, appName}
	timeline = level{timelineBucket, quarter, nameCount}
	levels   = []level{days, workDays, quarters, minutes, timeline}
)

func (l level) key(moment time.Time, n names) []byte {
	if l.first < nameCount {
		clear(n[:l.first])
		return namedKey(moment.Truncate(l.period), n)
	}
	return timeKey(moment.Truncate(l.period))
}

func rollUp(tx *bolt.Tx, records []usage.Record) error {
	limits, named := newNameLimits(tx), make([]names, len(records))
	for i := range records {
		named[i] = limits.of(&records[i])
	}
	for _, level := range levels {
		if err := level.rollUp(tx.Bucket(level.bucket), records, named); err != nil {
			return err
		}
	}
	return indexSessions(tx, records)
}

// changeRollups adds differences, given by the keys of minutes, to the totals of every level.
func changeRollups(tx *bolt.Tx, changes map[string]usage.Totals) error {
	for minute, difference := range changes {
		named := keyNames([]byte(minute))
		for _, level := range levels {
			bucket, key := tx.Bucket(level.bucket), level.key(keyTime([]byte(minute)), named)
			sealed := bucket.Get(key)
			if sealed == nil {
				continue // it has expired, as that of a record with a wrong date may
			}
			sum := decodeRollup(key, sealed)
			sum.Merge(difference)
			if err := put(bucket, key, sum.encode()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l level) rollUp(bucket *bolt.Bucket, records []usage.Record, named []names) error {
	changed := map[string]*rollup{}
	sumFor := func(first *usage.Record, n names) *rollup {
		key := l.key(first.Time, n)
		sum := changed[string(key)]
		if sum == nil {
			sum = &rollup{firstSeq: int64(first.Seq)}
			if sealed := bucket.Get(key); sealed != nil {
				*sum = decodeRollup(key, sealed)
			}
			changed[string(key)] = sum
		}
		return sum
	}
	var sum *rollup
	for i := range records {
		record := &records[i]
		if i == 0 || named[i] != named[i-1] || !record.Time.Truncate(l.period).Equal(records[i-1].Time.Truncate(l.period)) {
			sum = sumFor(record, named[i])
		}
		sum.Add(record)
		sum.lastSeq = int64(record.Seq)
	}
	return putRollups(bucket, changed)
}

func putRollups(bucket *bolt.Bucket, changed map[string]*rollup) error {
	bucket.FillPercent = 0.9 // keys mostly rise
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		if err := put(bucket, []byte(key), changed[key].encode()); err != nil {
			return err
		}
	}
	return nil
}
