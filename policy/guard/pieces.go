package guard

import (
	"bytes"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// shortestPiece is long enough that finding a piece's end costs little beside hashing it.
	shortestPiece = 8 << 10
	// worthScouts is how much text must be left for other cores to be woken, after a run of newPieces.
	worthScouts, newPieces = 256 << 10, 3
	maxScouts              = 3
)

// run leaves the finds in the order of the body.
func (x *search) run() {
	body := x.body
	if !x.isJSON || len(body) < shortestPiece || x.memory == nil {
		x.searchBody()
		return
	}
	var ahead *scouts
	defer func() { x.body = body; ahead.recall() }()
	for start, unknown := 0, 0; start < len(body) && !x.tally.hopeless; start += len(x.body) {
		if unknown == newPieces && ahead == nil && len(body)-start >= worthScouts && !x.examineAll {
			ahead = x.sendScouts(body[start:])
		}
		x.body = body[start : start+pieceLength(body[start:])]
		if ahead.clearedNext() {
			continue
		}
		hash, first := x.memory.hash(x.body), len(x.finds)
		if unknown++; x.memory.knows(hash) {
			unknown = 0
			continue
		}
		x.searchBody()
		for i := first; i < len(x.finds); i++ {
			x.finds[i].start, x.finds[i].end = start+x.finds[i].start, start+x.finds[i].end
		}
		if len(x.finds) == first && x.tally.keepsAll() {
			x.memory.learn(hash)
		}
	}
}

// pieceLength gives the first piece of JSON. It stops short of a quote that is not escaped and opens no member's value.
// No find spans such a quote or depends on what is beyond it, so each piece can be searched by itself.
func pieceLength(text []byte) int {
	for at := shortestPiece; at < len(text); at++ {
		next := bytes.IndexByte(text[at:], '}')
		if next < 0 {
			break
		}
		if at += next; text[at-1] == '"' && strings.IndexByte(`\: `, text[at-2]) < 0 {
			return at - 1
		}
	}
	return len(text)
}

// scouts sift pieces from the last one back, while run goes forward. They only spare it those with nothing to examine.
type scouts struct {
	pieces      [][]byte
	cleared     []atomic.Bool
	front, back atomic.Int64 // run has had the pieces before front, and scouts those from back on
	out         sync.WaitGroup
}

func (s *Scanner) sendScouts(text []byte) *scouts {
	ahead := new(scouts)
	for length := 0; len(text) > 0; text = text[length:] {
		length = pieceLength(text)
		ahead.pieces = append(ahead.pieces, text[:length])
	}
	ahead.cleared = make([]atomic.Bool, len(ahead.pieces))
	ahead.back.Store(int64(len(ahead.pieces)))
	for range min(runtime.GOMAXPROCS(0)-1, maxScouts) {
		ahead.out.Go(func() {
			defer func() { _ = recover() }() // run meets the same piece, and its panic is the caller's
			for i := ahead.back.Add(-1); i >= ahead.front.Load(); i = ahead.back.Add(-1) {
				ahead.cleared[i].Store(len(ahead.pieces[i]) < worthTwoCores && s.clears(ahead.pieces[i]))
			}
		})
	}
	return ahead
}

func (s *Scanner) clears(piece []byte) bool {
	hash := s.memory.hash(piece)
	if s.memory.knows(hash) {
		return true
	}
	x := s.newSearch(piece)
	defer x.release()
	x.isJSON = true
	if x.sift(whole(piece)); len(x.doubts) > 0 {
		return false
	}
	s.memory.learn(hash)
	return true
}

// clearedNext is asked once for each piece, in order. Nil scouts clear nothing.
func (s *scouts) clearedNext() bool { return s != nil && s.cleared[s.front.Add(1)-1].Load() }

// recall returns once no scout reads the body.
func (s *scouts) recall() {
	if s != nil {
		s.front.Store(int64(len(s.pieces)))
		s.out.Wait()
	}
}
