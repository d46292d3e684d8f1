package idle

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func dropPages(mappings []Mapping) {
	for _, mapping := range mappings {
		mapping(dropFileAt)
	}
	dropFileAt(reflect.ValueOf(dropPages).Pointer())
}

// dropFileAt is only advice, so its failures do not matter.
func dropFileAt(address uintptr) {
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, r := range cleanRegions(string(smaps), address) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, r.start, r.end-r.start, unix.MADV_DONTNEED)
	}
}

type region struct {
	start, end uintptr
	file       [2]string // device and inode
	clean      bool      // it cannot be written, and never was
}

// cleanRegions finds those of the file that is mapped at an address. Dropping any other could lose data:
// a loader writes to some that it then protects, and another file's addresses may have become the heap's by now.
func cleanRegions(smaps string, address uintptr) []region {
	var regions []region
	var r region
	var file [2]string
	for line := range strings.Lines(smaps) {
		if name, size, _ := strings.Cut(line, " "); name == "Anonymous:" || name == "Swap:" {
			if r.clean = r.clean && strings.TrimSpace(size) == "0 kB"; name == "Swap:" {
				regions = append(regions, r)
			}
		} else if !strings.HasSuffix(name, ":") {
			var access, offset string
			_, err := fmt.Sscanf(line, "%x-%x %s %s %s %s", &r.start, &r.end, &access, &offset, &r.file[0], &r.file[1])
			r.clean = err == nil && !strings.Contains(access, "w") && r.file[1] != "0"
			if r.start <= address && address < r.end {
				file = r.file
			}
		}
	}
	return slices.DeleteFunc(regions, func(r region) bool { return !r.clean || r.file != file })
}
