package usage

import (
	"fmt"
	"strings"
	"testing"
)

func TestParsePrices(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "[]",
		" 2.5 ":               "[{ 2.5}]",
		"h100=3,A100 80GB =0": "[{h100 3} {A100 80GB 0}]",
		"h100=3, 1":           "[{h100 3} { 1}]",
		"h100=3.5,1":          "[{h100 3.5} { 1}]",
		"2,4090=1":            "[{ 2} {4090 1}]",
		"h100=2,50":           `"h100=2,50" is ambiguous`,
		"$2":                  "leave out the currency",
		"-1":                  "not a price",
		"NaN":                 "not a price",
		"h100=inf":            "not a price",
		"=2":                  "not a price",
		"h100=1,":             "not a price",
		"h100=1,H100=2":       "a second price",
	} {
		if got := fmt.Sprint(ParsePrices(text)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func FuzzParsePrices(f *testing.F) {
	f.Add("h100=3, a100 80gb=1.8, 1")
	f.Fuzz(func(t *testing.T, text string) {
		prices, _ := ParsePrices(text)
		for _, p := range prices {
			if found, err := priceOf(prices, p.Name); err != nil || found != p || !(p.PerHour >= 0 && p.PerHour <= maxPrice) {
				t.Errorf("%q has %v, which gives %v, %v", text, p, found, err)
			}
		}
	})
}
