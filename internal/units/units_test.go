package units

import "testing"

func TestDurationHasThreeFigures(t *testing.T) {
	for ns, want := range map[float64]string{0: "0 ns", 7: "7.00 ns", 999.4: "999 ns", 999.6: "1.00 µs", 99_960: "100 µs", 12_345_678: "12.3 ms", 7.2e12: "7200 s"} {
		if got := Duration(ns); got != want {
			t.Errorf("%v: got %q, want %q", ns, got, want)
		}
	}
}
