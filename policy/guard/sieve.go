package guard

import "math/bits"

const (
	anchorLength = 7
	// An anchor lies within this many pairs of bytes, whether it starts at an even offset or an odd one.
	pairCount   = (anchorLength + 1) / 2
	blockLength = 2 * pairCount
	bucketCount = 8
)

// anchor lists the bytes that may stand at each of its places. An empty place takes any byte.
type anchor [anchorLength]string

// sieve looks for many anchors in one pass. It is a shift-or search that reads two bytes at a step. Anchors that share
// a bucket are merged, so a hit says only that one of them may be there. A second table then says which are.
type sieve struct {
	// In misses[pair], bit 8*n+bucket is set when that bucket does not take the pair at n steps from its end.
	misses [1 << 16]uint32
	// In takes[i/64][place][b], bit i%64 is set when anchor i takes b at that place.
	takes [][anchorLength][256]uint64
	// buckets[i/64] has a bit for each bucket that holds one of those anchors.
	buckets []uint8
	// folded has the bits of all those words in one, which rules out most hits sooner.
	folded [anchorLength][256]uint64
}

// newSieve gives the first anchors, as many as mutable, a bucket of their own, so that a search can pass over them.
func newSieve(anchors []anchor, mutable int) *sieve {
	s := &sieve{takes: make([][anchorLength][256]uint64, (len(anchors)+63)/64)}
	s.buckets = make([]uint8, len(s.takes))
	var patterns []pairPattern
	for i, a := range anchors {
		for place, allowed := range a {
			for _, b := range []byte(orAny(allowed)) {
				s.takes[i/64][place][b] |= 1 << (i % 64)
				s.folded[place][b] |= 1 << (i % 64)
			}
		}
		var even, odd pairPattern
		copy(even[:], a[:])
		copy(odd[1:], a[:])
		patterns = append(patterns, even, odd)
	}
	var open uint32 // the steps that take any pair
	for i, bucket := range append(make([]int, 2*mutable), intoBuckets(patterns[2*mutable:])...) {
		s.buckets[i/2/64] |= 1 << bucket
		for step := range pairCount {
			bit, first, second := uint32(1)<<(8*(pairCount-1-step)+bucket), patterns[i][2*step], patterns[i][2*step+1]
			if first == "" && second == "" {
				open |= bit
				continue
			}
			for _, high := range []byte(orAny(second)) {
				for _, low := range []byte(orAny(first)) {
					s.misses[uint16(high)<<8|uint16(low)] |= bit
				}
			}
		}
	}
	for pair, taken := range &s.misses {
		s.misses[pair] = ^(taken | open)
	}
	return s
}

// search calls hit with each anchor that starts at each offset, in order, until hit returns false. It may leave out
// the mutable anchors before *mutedUntil, which hit can move.
// Text is taken to have spaces around it, so near either end the offset may be that of an anchor which sticks out.
func (s *sieve) search(text []byte, mutedUntil *int, hit func(anchor, offset int) bool) {
	const mutableBucket = 0x01010101
	spaces := [blockLength]byte([]byte("        "))
	_, _, carry := s.skip(spaces[:], 0, 0)
	for at := 0; at < len(text)+anchorLength; at += blockLength {
		var skipped int
		var hits uint32
		switch muted := min(*mutedUntil, len(text)); {
		case at+blockLength <= muted:
			skipped, hits, carry = s.skip(text[at:muted], carry, mutableBucket)
		case at+blockLength <= len(text):
			skipped, hits, carry = s.skip(text[at:], carry, 0)
		default:
			last := spaces
			copy(last[:], text[min(at, len(text)):])
			_, hits, carry = s.skip(last[:], carry, 0)
		}
		for at += skipped; hits != 0; {
			step := bits.TrailingZeros32(hits) / 8
			buckets := uint8(hits >> (8 * step))
			hits &^= 0xff << (8 * step)
			if !s.confirm(text, at+2*(step+1)-blockLength, buckets, hit) {
				return
			}
		}
	}
}

// confirm calls hit with the anchors that start in the pair at an offset, where those buckets have a hit.
func (s *sieve) confirm(text []byte, offset int, buckets uint8, hit func(anchor, offset int) bool) bool {
	var block [blockLength]byte
	if offset >= 0 && offset+blockLength <= len(text) {
		block = [blockLength]byte(text[offset:])
	} else {
		for i := range block {
			block[i] = byteAt(text, offset+i)
		}
	}
	for odd := range 2 {
		b := (*[anchorLength]byte)(block[odd:])
		if taking(&s.folded, b) == 0 {
			continue
		}
		for word := range s.takes {
			if s.buckets[word]&buckets == 0 {
				continue
			}
			for there := taking(&s.takes[word], b); there != 0; there &= there - 1 {
				if !hit(64*word+bits.TrailingZeros64(there), offset+odd) {
					return false
				}
			}
		}
	}
	return true
}

func taking(t *[anchorLength][256]uint64, b *[anchorLength]byte) uint64 {
	return t[0][b[0]] & t[1][b[1]] & t[2][b[2]] & t[3][b[3]] & t[4][b[4]] & t[5][b[5]] & t[6][b[6]]
}

// skip returns the offset of the first block in which a pattern ends, or else of the last whole block.
// Bit 8*n+bucket of hits stands for a pattern that ends with pair n of the block.
func (s *sieve) skip(text []byte, carry, muted uint32) (offset int, hits, nextCarry uint32) {
	m := &s.misses
	_ = m[0] // one check for nil, outside the loop
	for at := 0; at < len(text)-(blockLength-1); at += blockLength {
		misses := uint64(m[uint16(text[at])|uint16(text[at+1])<<8]) |
			uint64(m[uint16(text[at+2])|uint16(text[at+3])<<8])<<8 |
			uint64(m[uint16(text[at+4])|uint16(text[at+5])<<8])<<16 |
			uint64(m[uint16(text[at+6])|uint16(text[at+7])<<8])<<24
		if all := uint32(misses) | carry | muted; all != 1<<32-1 {
			return at, ^all, uint32(misses >> 32)
		}
		carry = uint32(misses >> 32)
	}
	return len(text)/blockLength*blockLength - blockLength, 0, carry
}
