package guard

import (
	"hash/maphash"
	"sync/atomic"
	"unsafe"
)

// rememberedPieces make up some 100 MB of conversations.
const rememberedPieces = 8 << 10

// memory knows pieces of bodies that held nothing, since an agent resends its whole conversation with each turn.
// It keeps only 64-bit hashes under a random seed, so a new piece is taken for a known one once in 2^64 times.
// It belongs to one Scanner, and so ends with the policy.
type memory struct {
	seed  maphash.Seed
	clean [rememberedPieces]atomic.Uint64 // a later piece takes an earlier one's slot
}

func newMemory() *memory { return &memory{seed: maphash.MakeSeed()} }

// hash reads the piece as a string, which maphash takes in one go and several times as fast as it takes bytes.
func (m *memory) hash(piece []byte) uint64 {
	return maphash.Comparable(m.seed, unsafe.String(unsafe.SliceData(piece), len(piece)))
}

func (m *memory) knows(hash uint64) bool { return m.clean[hash%rememberedPieces].Load() == hash }
func (m *memory) learn(hash uint64)      { m.clean[hash%rememberedPieces].Store(hash) }
