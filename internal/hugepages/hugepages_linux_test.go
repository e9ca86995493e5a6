package hugepages_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/gpudyno/gpudyno/internal/hugepages"
)

// asksForHugePages reports whether the middle of memory is in a mapping with the flag hg.
func asksForHugePages(t *testing.T, memory []byte) bool {
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	address, inside := uintptr(unsafe.Pointer(&memory[len(memory)/2])), false
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
			inside = start <= address && address < end
		} else if inside && strings.HasPrefix(line, "VmFlags:") {
			return strings.Contains(line, " hg")
		}
	}
	t.Fatal("the memory is in no mapping")
	return false
}

func TestOnlyTheNextBytesAskForHugePages(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("the kernel has no transparent huge pages")
	}
	const size = 64 << 20
	before := make([]byte, size)
	hugepages.Use(size / 2)
	next, after := make([]byte, size), make([]byte, size)
	if got := fmt.Sprint(asksForHugePages(t, before), asksForHugePages(t, next), asksForHugePages(t, after)); got != "false true false" {
		t.Errorf("before, within and after the limit: %s", got)
	}
}
