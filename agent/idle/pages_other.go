//go:build !linux

package idle

// macOS and Windows leave clean pages of files out of the memory that they show for a process.
func dropPages([]Mapping) {}
