package idle

import (
	"os"
	"reflect"
	"slices"
	"testing"
)

func TestOnlyTheProgramsCleanRegionsAreDropped(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 77   /opt/my tools/edge (deleted)
Rss:                   4 kB
Anonymous:             0 kB
Swap:                  0 kB
VmFlags: rd ex mr mw me
2000-3000 r--p 00001000 fe:00 77   /opt/my tools/edge (deleted)
Anonymous:             0 kB
Swap:                  0 kB
3000-4000 r--p 00002000 fe:00 77   /opt/my tools/edge (deleted)
Anonymous:             4 kB
Swap:                  0 kB
4000-5000 rw-p 00003000 fe:00 77   /opt/my tools/edge (deleted)
Anonymous:             0 kB
Swap:                  0 kB
5000-6000 r--s 00000000 fe:00 78   /state/ledger.db
Anonymous:             0 kB
Swap:                  0 kB
6000-7000 r-xp 00000000 00:00 0
Anonymous:             0 kB
Swap:                  0 kB
7000-8000 r--p 00004000 fe:00 77   /opt/my tools/edge (deleted)
Anonymous:             0 kB
Swap:                  4 kB
8000-9000 r--p 00005000 fe:00 77   /opt/my tools/edge (deleted)
`
	file := [2]string{"fe:00", "77"}
	if got, want := cleanRegions(smaps, 0x1800), []region{{0x1000, 0x2000, file, true}, {0x2000, 0x3000, file, true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := cleanRegions(smaps, 0x6800); len(got) > 0 {
		t.Errorf("a program that was unpacked into memory has %v", got)
	}
}

func TestTheProgramRunsOnWithoutItsPages(t *testing.T) {
	dropPages(nil)
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil || len(cleanRegions(string(smaps), reflect.ValueOf(Trim).Pointer())) == 0 {
		t.Errorf("none of its regions was found: %v", err)
	}
}
