package strategy

const (
	// differentialSize gives enough distinct differences, and over ten generations in 200 trials.
	differentialSize = 12
	// leaders is how many of the best results a mutant may start from. One alone converges too soon.
	leaders = 4
	// The usual settings of the method: the scale of a difference, and the share of parameters
	// that come from the mutant.
	differenceScale = 0.7
	crossoverRate   = 0.6
)

// differential is differential evolution: each member is crossed with one of the best results
// plus the difference between two other members, and is replaced if that does better.
type differential struct{ population }

func (d *differential) propose() int { return d.next(d.cross) }

func (d *differential) cross(member int) []int {
	levels := d.space.Levels(d.members[member].Point)
	base := d.space.Levels(d.ranked[d.random.IntN(leaders)].Point)
	pair := d.random.Perm(d.size)
	from, to := d.space.Levels(d.members[pair[0]].Point), d.space.Levels(d.members[pair[1]].Point)
	for i, axis := range d.space.Axes {
		switch {
		case d.random.Float64() > crossoverRate:
		case axis.Numbers != nil:
			levels[i] = d.level(i, float64(base[i])+differenceScale*float64(to[i]-from[i]))
		case from[i] != to[i] && d.random.Float64() < differenceScale:
			// Without an order, a difference can only be "change to this value".
			levels[i] = to[i]
		default:
			levels[i] = base[i]
		}
	}
	return levels
}
