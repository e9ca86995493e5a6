package usage

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxPrice keeps every cost finite.
const maxPrice = 1e12

// Price is the price of a GPU-hour of the models that Name matches. An empty name matches all.
type Price struct {
	Name    string
	PerHour float64
}

// ParsePrices reads a list such as "h100=3, a100=1.8, 1". A number without a model must be the only one of its kind, and
// after a whole number it must follow a space, because "h100=2,5" may mean 2.5.
func ParsePrices(text string) (prices []Price, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		name, number, named := strings.Cut(item, "=")
		if !named {
			name, number = "", item
		}
		if i > 0 && !named && endsInWholeNumber(items[i-1]) && item != "" && unicode.IsDigit(rune(item[0])) {
			return nil, fmt.Errorf("the price %q is ambiguous: write decimals with a point, or put a space after the comma", items[i-1]+","+item)
		}
		p := Price{Name: strings.TrimSpace(name)}
		if p.PerHour, err = strconv.ParseFloat(strings.TrimSpace(number), 64); err != nil || !ValidPrice(p.PerHour) || named && len(words(name)) == 0 {
			return nil, fmt.Errorf("%q is not a price such as 2.5 or h100=2.5; leave out the currency", strings.TrimSpace(item))
		}
		if slices.ContainsFunc(prices, func(other Price) bool { return slices.Equal(words(other.Name), words(p.Name)) }) {
			return nil, fmt.Errorf("%q is a second price for the same models", strings.TrimSpace(item))
		}
		prices = append(prices, p)
	}
	return prices, nil
}

// ValidPrice reports whether a number can be a price.
func ValidPrice(price float64) bool { return price <= maxPrice && !math.Signbit(price) }

func endsInWholeNumber(item string) bool {
	_, err := strconv.ParseUint(strings.TrimSpace(item[strings.LastIndex(item, "=")+1:]), 10, 64)
	return err == nil
}

// words returns the sorted, distinct words of the name of a model, such as "NVIDIA A100-SXM4-80GB" or "nvidia_a100".
func words(name string) []string {
	all := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.Sort(all)
	return slices.Compact(all)
}

// matches reports whether each word of name is a word of model. So a10 does not match an A100.
func matches(name, model string) bool {
	all := words(model)
	return !slices.ContainsFunc(words(name), func(word string) bool { return !slices.Contains(all, word) })
}

// priceOf returns the price whose name matches the most words of a model.
func priceOf(prices []Price, model string) (Price, error) {
	var best []Price
	for _, p := range prices {
		switch {
		case !matches(p.Name, model):
		case best == nil || len(words(p.Name)) > len(words(best[0].Name)):
			best = []Price{p}
		case len(words(p.Name)) == len(words(best[0].Name)) && p.PerHour != best[0].PerHour:
			best = append(best, p)
		}
	}
	switch {
	case len(best) > 1:
		return Price{}, fmt.Errorf("the prices of %q and %q both match the model %q; give one for %q", best[0].Name, best[1].Name, model, best[0].Name+" "+best[1].Name)
	case len(best) == 1:
		return best[0], nil
	case model == "":
		return Price{}, fmt.Errorf("jobs had GPUs whose model is not known; add a price without a model, which applies to all others")
	}
	return Price{}, fmt.Errorf("jobs had GPUs of the model %q, which has no price; add one, or a price without a model, which applies to all others", model)
}
