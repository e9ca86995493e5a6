package main

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// startTime is long enough for an agent to have loaded NVML and met its hub.
const startTime = 2 * time.Second

// trimAfterStart unmaps the pages of the program and its libraries that starting brought in. Most
// are of DuckDB and NATS, which an agent with a hub never uses. Those that it needs come back from
// the page cache. It does nothing where there is no /proc.
func trimAfterStart(ctx context.Context) {
	select {
	case <-time.After(startTime):
	case <-ctx.Done():
		return
	}
	program, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps")
	mapping := regexp.MustCompile(`(?m)^([0-9a-f]+)-([0-9a-f]+) r-[-x]p \S+ \S+ \S+ +(.*)\n(?:.*\n)*?Anonymous: +(\d+) kB$`)
	for _, m := range mapping.FindAllStringSubmatch(string(mappings), -1) {
		from, _ := strconv.ParseUint(m[1], 16, 64)
		to, _ := strconv.ParseUint(m[2], 16, 64)
		// Pages that the loader has written to are anonymous, and could not be read again from the file.
		if file, written := m[3], m[4] != "0"; !written && (file == program || strings.Contains(file, ".so")) {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(from), uintptr(to-from), unix.MADV_DONTNEED) // a refusal leaves them mapped
		}
	}
}
