package process

import (
	"bytes"
	"cmp"
	"iter"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Linux has no index from a socket to its holders, so descriptor tables are searched, likeliest first.

// slot is where a socket was found. It is only a hint of where to look next time.
type slot struct{ pid, fd int }

const (
	maxRecent    = 32
	maxSearchers = 8
	// likeliest is how many of the latest callers, and then of the newest processes, are searched before any other.
	// The busiest processes come next.
	likeliest = 4
)

var recent struct {
	sync.Mutex
	slots []slot // the latest first; replaced, never changed in place
}

func remember(found slot) {
	recent.Lock()
	defer recent.Unlock()
	slots := append(make([]slot, 0, maxRecent), found)
	for _, s := range recent.slots {
		if s.pid != found.pid && len(slots) < maxRecent {
			slots = append(slots, s)
		}
	}
	recent.slots = slots
}

func holderOf(s socket) (Process, error) {
	for found := range slotsOf(s) {
		holder, err := Find(found.pid)
		// Asking again after Find shows that it read this holder, not a program that took over its PID.
		if err != nil || socketAt(found) != s.inode {
			continue
		}
		holder = opener(holder, func(pid int) bool { return socketAt(slot{pid, found.fd}) == s.inode })
		holder.User = userID(s.uid)
		remember(slot{holder.PID, found.fd})
		return holder, nil
	}
	return Process{User: userID(s.uid)}, ErrNoOwner
}

// slotsOf yields the places where the socket is held, trying the cheapest and likeliest first.
func slotsOf(s socket) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		stopAt := func(place slot) bool { return socketAt(place) == s.inode && !yield(place) }
		stopInTable := func(pid int) bool {
			fd := s.inTable(pid)
			return fd >= 0 && !yield(slot{pid, fd})
		}
		stopInRecent := func(hint slot) bool { return stopInTable(hint.pid) }

		recent.Lock()
		hints := recent.slots
		recent.Unlock()
		latest := min(len(hints), likeliest)
		if slices.ContainsFunc(hints, stopAt) || slices.ContainsFunc(hints[:latest], stopInRecent) {
			return
		}
		pids, _ := listPIDs() // without /proc there is no holder to find
		pids = newestFirst(pids)
		newest := min(len(pids), likeliest)
		if slices.ContainsFunc(pids[:newest], func(pid int) bool { return s.ofUser(pid) && stopInTable(pid) }) ||
			slices.ContainsFunc(hints[latest:], stopInRecent) {
			return
		}
		stopAmong := func(pids []int, look func(pid int) (fd int)) bool {
			for {
				i, fd := firstFound(pids, look)
				if i < 0 || !yield(slot{pids[i], fd}) {
					return i >= 0
				}
				pids = pids[i+1:]
			}
		}
		active, idle := busiestFirst(pids[newest:])
		busiest := min(len(active), 2*likeliest)
		for _, group := range [][]int{active[:busiest], active[busiest:], idle} {
			if stopAmong(group, s.nearEnd) || stopAmong(group, s.inUsersTable) {
				return
			}
		}
	}
}

// inTable gives the descriptor by which a process holds the socket, or -1.
func (s socket) inTable(pid int) int {
	for fd, inode := range socketsOf(pid) {
		if inode == s.inode {
			return fd
		}
	}
	return -1
}

func (s socket) ofUser(pid int) bool {
	uid, err := userOf(pid)
	return err == nil && uid == s.uid
}

func (s socket) inUsersTable(pid int) int {
	if !s.ofUser(pid) {
		return -1
	}
	return s.inTable(pid)
}

// nearEnd is a quick guess at inUsersTable. A new socket takes the lowest free number, usually among the last.
func (s socket) nearEnd(pid int) int {
	var table unix.Stat_t
	if unix.Stat(procPath(pid, "fd"), &table) != nil || table.Uid != s.uid {
		return -1
	}
	count := int(table.Size) // of the descriptors in use, since Linux 6.2
	for fd := count - 1; fd >= max(count-3, 0); fd-- {
		if socketAt(slot{pid, fd}) == s.inode {
			return fd
		}
	}
	return -1
}

// firstFound gives the index of the first process in which look finds a descriptor, or -1. The kernel takes microseconds
// to show each descriptor, so several cores look at once.
func firstFound(pids []int, look func(pid int) (fd int)) (index, fd int) {
	var taken atomic.Int64
	fds := slices.Repeat([]int{-1}, len(pids))
	search := func() {
		for i := int(taken.Add(1)) - 1; i < len(pids); i = int(taken.Add(1)) - 1 {
			if fds[i] = look(pids[i]); fds[i] >= 0 {
				taken.Store(int64(len(pids)))
			}
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxSearchers, len(pids)) - 1 {
		others.Go(search)
	}
	search()
	others.Wait()
	if index = slices.IndexFunc(fds, func(fd int) bool { return fd >= 0 }); index >= 0 {
		fd = fds[index]
	}
	return index, fd
}

// holdersOf finds the owners of many sockets, by inode, in one pass over the processes.
func holdersOf(sockets []socket) (map[uint32]Process, error) {
	owners := map[uint32]Process{}
	missing := map[uint32]bool{}
	for _, s := range sockets {
		missing[s.inode] = true
	}
	pids, err := listPIDs()
	for _, pid := range slices.Insert(newestFirst(pids), 0, os.Getpid()) { // most are the caller's own
		if len(missing) == 0 {
			break
		}
		for fd, inode := range socketsOf(pid) {
			if !missing[inode] {
				continue
			}
			if holder, err := Find(pid); err == nil {
				owners[inode] = opener(holder, func(pid int) bool { return socketAt(slot{pid, fd}) == inode })
				delete(missing, inode)
			}
		}
	}
	return owners, err
}

// newestFirst orders PIDs back from the last one given out, which allows for the counter having wrapped.
func newestFirst(pids []int) []int {
	load, _ := os.ReadFile("/proc/loadavg") // without it, the order is simply the highest first
	last, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	slices.SortFunc(pids, func(a, b int) int { return cmp.Compare(uint32(last-a), uint32(last-b)) })
	return pids
}

// socketsOf yields a process's socket descriptors and their inodes, the highest descriptor first.
func socketsOf(pid int) iter.Seq2[int, uint32] {
	return func(yield func(int, uint32) bool) {
		dir, err := unix.Open(procPath(pid, "fd"), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer unix.Close(dir)
		names, _ := entries(dir) // a process that exits midway has no more descriptors
		for _, name := range slices.Backward(names) {
			if inode := socketInode(dir, name); inode != 0 {
				if fd, _ := strconv.Atoi(name); !yield(fd, inode) {
					return
				}
			}
		}
	}
}

func socketAt(s slot) uint32 {
	return socketInode(unix.AT_FDCWD, procPath(s.pid, "fd/"+strconv.Itoa(s.fd)))
}

// socketInode reads a descriptor's link. It gives zero for anything but a socket.
func socketInode(dir int, name string) uint32 {
	var buffer [32]byte
	n, err := unix.Readlinkat(dir, name, buffer[:])
	if err != nil {
		return 0
	}
	digits, isSocket := bytes.CutPrefix(buffer[:n], []byte("socket:["))
	if !isSocket {
		return 0
	}
	inode, _ := strconv.ParseUint(string(bytes.TrimSuffix(digits, []byte("]"))), 10, 32)
	return uint32(inode)
}
