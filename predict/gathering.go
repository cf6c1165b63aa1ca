package predict

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/internal/engine"
)

// gathering collects what the paths of all members gave for one row.
type gathering struct {
	outputs          [][]float32 // by member
	paths, width     int
	means, variances []float64
}

// run gives a batch of rows to some members, each with its own noise.
func (m *Model) run(pool *engine.Pool[float32], batch engine.Batch[float32], members []int, rows int) (*gathering, error) {
	g := &gathering{paths: batch.Paths}
	for _, member := range members {
		batch.Key = m.MemberKey(member)
		out, err := pool.Forward(m.Members[member], batch)
		if err != nil {
			return nil, err
		}
		g.outputs, g.width = append(g.outputs, out), len(out)/rows/batch.Paths
	}
	return g, nil
}

func (g *gathering) of(member, row int) []float32 {
	return g.outputs[member][row*g.paths*g.width:][:g.paths*g.width]
}

func (g *gathering) finite(row int) bool {
	for member := range g.outputs {
		for _, v := range g.of(member, row) {
			if v*0 != 0 {
				return false
			}
		}
	}
	return true
}

func (g *gathering) summaries(row, groups, bins int) []Summary {
	summaries := make([]Summary, g.width/2)
	for k := range summaries {
		g.means, g.variances = g.means[:0], g.variances[:0]
		for member := range g.outputs {
			for path := range slices.Chunk(g.of(member, row), g.width) {
				g.means, g.variances = append(g.means, float64(path[k])), append(g.variances, float64(path[len(summaries)+k]))
			}
		}
		summaries[k] = summarise(g.means, g.variances, groups, bins)
	}
	return summaries
}

// probabilities is the mean of the paths' softmax.
func (g *gathering) probabilities(row int) []float64 {
	mean, softmax := make([]float64, g.width), make([]float64, g.width)
	for member := range g.outputs {
		for logits := range slices.Chunk(g.of(member, row), g.width) {
			top := slices.Max(logits)
			for k, z := range logits {
				softmax[k] = math.Exp(float64(z - top))
			}
			floats.AddScaled(mean, 1/floats.Sum(softmax)/float64(g.paths*len(g.outputs)), softmax)
		}
	}
	return mean
}
