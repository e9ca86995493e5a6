package gp

import "math"

// cholesky is the lower triangular factor L of a covariance matrix, by rows.
type cholesky [][]float64

// grow adds a row, given the new point's covariances with the earlier ones and lastly its
// variance. It keeps the slice.
func (c *cholesky) grow(row []float64) {
	n := len(*c)
	c.forward(row[:n])
	row[n] = math.Sqrt(max(row[n]-dot(row[:n], row), minNoise))
	*c = append(*c, row)
}

// forward replaces x by L⁻¹x.
func (c cholesky) forward(x []float64) {
	for i, row := range c {
		x[i] = (x[i] - dot(row[:i], x)) / row[i]
	}
}

// backward replaces x by L⁻ᵀx.
func (c cholesky) backward(x []float64) {
	for i := len(c) - 1; i >= 0; i-- {
		x[i] /= c[i][i]
		for j, l := range c[i][:i] {
			x[j] -= l * x[i]
		}
	}
}

// inverse gives the lower triangle of the covariance matrix's inverse.
func (c cholesky) inverse() [][]float64 {
	// columns[j] is column j of L⁻¹, from its diagonal down.
	columns, inverse := make([][]float64, len(c)), make([][]float64, len(c))
	for i := range c {
		column := make([]float64, len(c)-i)
		column[0] = 1 / c[i][i]
		for k := i + 1; k < len(c); k++ {
			column[k-i] = -dot(c[k][i:k], column) / c[k][k]
		}
		columns[i], inverse[i] = column, make([]float64, i+1)
		for j := range inverse[i] {
			inverse[i][j] = dot(column, columns[j][i-j:])
		}
	}
	return inverse
}

// dot multiplies a by as much of b. Most of a search's time is spent here, and four sums keep
// the processor from waiting for one.
func dot(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	b = b[:len(a)]
	i := 0
	for ; i+4 <= len(a); i += 4 {
		x, y := (*[4]float64)(a[i:i+4]), (*[4]float64)(b[i:i+4])
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for ; i < len(a); i++ {
		s0 += a[i] * b[i]
	}
	return s0 + s1 + s2 + s3
}
