package law

import "slices"

// Paths is what the paths of some members gave for a block of rows.
type Paths struct {
	// Outputs has, for each member, Width numbers for each of a row's PerRow paths.
	Outputs       [][]float32
	PerRow, Width int

	means, variances []float64
}

// Of is one member's outputs for a row.
func (p *Paths) Of(member, row int) []float32 {
	return p.Outputs[member][row*p.PerRow*p.Width:][:p.PerRow*p.Width]
}

// Finite reports whether all of a row's outputs are.
func (p *Paths) Finite(row int) bool {
	for member := range p.Outputs {
		for _, v := range p.Of(member, row) {
			if v*0 != 0 {
				return false
			}
		}
	}
	return true
}

// Summaries takes a row's outputs as the means, then the variances, of a Gaussian for each
// target. It tells apart as many groups of paths as it is asked to, and gives shapes of some bins.
func (p *Paths) Summaries(row, groups, bins int) []Summary {
	summaries := make([]Summary, p.Width/2)
	for k := range summaries {
		p.means = p.means[:0]
		p.variances = p.variances[:0]
		for member := range p.Outputs {
			for path := range slices.Chunk(p.Of(member, row), p.Width) {
				p.means = append(p.means, float64(path[k]))
				p.variances = append(p.variances, float64(path[len(summaries)+k]))
			}
		}
		summaries[k] = Summarise(p.means, p.variances, groups, bins)
	}
	return summaries
}
