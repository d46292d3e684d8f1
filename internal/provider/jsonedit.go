package provider

import (
	"slices"

	"github.com/edge-governance/edge/internal/provider/jsonscan"
)

// gone is the edit that takes a value out. A nil edit leaves it.
var gone = []byte{}

// rebuilt is an object or array that is copied only once a part of it has changed.
type rebuilt struct {
	source    []byte
	untouched int    // where the last part before any change ends
	out       []byte // nil until a change
}

// keep takes a part that is a slice of the source.
func (r *rebuilt) keep(part []byte) {
	if r.out == nil {
		r.untouched = cap(r.source) - cap(part) + len(part)
	} else {
		r.put(part)
	}
}

// change puts the pieces in a part's place, unless the last of them is gone.
func (r *rebuilt) change(open byte, pieces ...[]byte) {
	if r.out == nil && r.untouched == 0 {
		r.out = []byte{open}
	} else if r.out == nil {
		r.out = append(make([]byte, 0, len(r.source)), r.source[:r.untouched]...)
	}
	if len(pieces[len(pieces)-1]) > 0 {
		r.put(pieces...)
	}
}

func (r *rebuilt) put(pieces ...[]byte) {
	if len(r.out) > 1 {
		r.out = append(r.out, ',')
	}
	for _, piece := range pieces {
		r.out = append(r.out, piece...)
	}
}

func (r *rebuilt) end(closing byte) []byte {
	if r.out == nil {
		return nil
	}
	return append(r.out, closing)
}

func editElements(array []byte, edit func([]byte) []byte) []byte {
	r := rebuilt{source: array}
	for element := range jsonscan.Elements(array) {
		if edited := edit(element); edited != nil {
			r.change('[', edited)
		} else {
			r.keep(element)
		}
	}
	return r.end(']')
}

// readMembers holds an object's first members, which are usually all, since each reading passes over what is nested in them.
type readMembers struct {
	data  []byte
	first [12]jsonscan.Member
	count int
	rest  jsonscan.Object
}

func readObject(data []byte) (o readMembers) {
	o.data, o.rest = data, jsonscan.Members(data)
	for ; o.count < len(o.first) && o.rest.Next(); o.count++ {
		o.first[o.count] = o.rest.Member
	}
	return o
}

func (o *readMembers) all(yield func(jsonscan.Member) bool) {
	for i := range o.count {
		if !yield(o.first[i]) {
			return
		}
	}
	for rest := o.rest; o.count == len(o.first) && rest.Next(); {
		if !yield(rest.Member) {
			return
		}
	}
}

func (o *readMembers) edit(edit func(jsonscan.Member) []byte) []byte {
	r := rebuilt{source: o.data}
	for m := range o.all {
		if edited := edit(m); edited != nil {
			r.change('{', m.Name, []byte(":"), edited)
		} else {
			r.keep(o.data[m.Start:m.End])
		}
	}
	return r.end('}')
}

func withoutMembers(object []byte, names ...string) []byte {
	members := readObject(object)
	edited := members.edit(func(m jsonscan.Member) []byte {
		if slices.ContainsFunc(names, m.Is) {
			return gone
		}
		return nil
	})
	if edited == nil {
		return object
	}
	return edited
}
