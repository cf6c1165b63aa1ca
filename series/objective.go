package series

import (
	"cmp"
	"context"
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/descent"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/solver"
)

// objective is minus the log-likelihood of some lanes. Its batches depend on those alone,
// so any number of threads gives the same bits.
type objective struct {
	*Model
	batches []family.Batch
	// rows is the sum of the weights of the rows that it scores.
	rows float64
}

// groupSize is how many of some lanes go into one batch: enough for two threads, and few if the state is large.
func (m *Model) groupSize(lanes int) int {
	const cached = 1024
	numbers := m.all * m.all
	if !m.isLinear() {
		numbers *= 32 // its points go through wide layers
	}
	most := min(kernel.WholeVectors(max(1, cached/numbers)), kernel.TileLanes)
	return min(kernel.WholeVectors((lanes+1)/2), most)
}

func (c *course) newObjective(lanes []lane) *objective {
	o := &objective{Model: c.Model}
	p := c.newPacker()
	lanes = slices.Clone(lanes)
	slices.SortStableFunc(lanes, func(a, b lane) int { return cmp.Compare(b.end-b.first, a.end-a.first) })
	for group := range slices.Chunk(lanes, max(1, c.groupSize(len(lanes)))) {
		var b family.Batch
		p.pack(&b, group)
		o.batches = append(o.batches, b)
	}
	for _, l := range lanes {
		o.rows += float64(l.weight) * float64((l.length()+l.every-1)/l.every)
	}
	return o
}

func (o *objective) lanesIn(b family.Batch) int { return len(b.Inputs) / o.beliefFrame().Width }

// total also writes the gradient, unless that is nil.
func (o *objective) total(ctx context.Context, weights []float32, gradient []float64) (total float64, err error) {
	losses := make([]float64, len(o.batches))
	gradients := make([][]float32, len(o.batches))
	err = o.Options.InBlocks(ctx, "", len(o.batches), 1, func(i, _ int) error {
		if gradient != nil {
			gradients[i] = make([]float32, len(weights))
		}
		return o.likelihood.With(func(e engine.Engine[float32]) (err error) {
			losses[i], err = e.Loss(weights, o.batches[i].ForEngine(), gradients[i])
			return err
		})
	})
	clear(gradient)
	for i, b := range o.batches {
		lanes := float64(o.lanesIn(b))
		total += lanes * losses[i]
		for j, slope := range gradients[i] {
			gradient[j] += lanes * float64(slope)
		}
	}
	return total, err
}

// byLane is each lane's part of the total, averaged over some members.
func (o *objective) byLane(ctx context.Context, members [][]float32) ([]float64, error) {
	parts := make([][]float64, len(o.batches))
	err := o.Options.InBlocks(ctx, "", len(o.batches), 1, func(i, _ int) error {
		parts[i] = make([]float64, o.lanesIn(o.batches[i]))
		for _, weights := range members {
			out, err := o.likelihood.Forward(weights, o.batches[i].ForEngine())
			if err != nil {
				return err
			}
			for l, loss := range out {
				parts[i][l] += float64(loss) / float64(len(members))
			}
		}
		return nil
	})
	return slices.Concat(parts...), err
}

// largeState is the size beyond which a model starts from least squares, and gets no hidden state or network unasked.
const largeState = 24

// affordable is how many iterations, between two limits, take about as long as some number of a random walk's legs.
func (o *objective) affordable(legs float64, least, most int) int {
	if o.all > largeState {
		least /= 3
	}
	const cubed = 12 // from about this size on, the products of matrices take most of the time
	work := float64(o.all*o.all) * max(1, float64(o.all)/cubed)
	if !o.isLinear() {
		work *= 8
	}
	if o.Architecture.Scheme == solver.RK4.Name {
		work *= 2
	}
	var own float64
	for _, b := range o.batches {
		own += work * float64(b.Turns*o.lanesIn(b))
	}
	return int(min(max(legs/own, float64(least)), float64(most)))
}

// descentPlan says how to improve some weights.
type descentPlan struct {
	start []float32
	// units has a change of each weight that matters to one row, or 0 for a weight that stays.
	units []float32
	// A weight's change in its unit costs half its square times its stiffness, in nats.
	stiffness []float64
	// It ends after so many iterations, or once a few have gained less than about tolerance nats.
	iterations int
	tolerance  float64
	// needed, if set, is the total below which the result matters.
	needed *float64
}

// minimise returns the best weights that it finds, and their total.
func (o *objective) minimise(ctx context.Context, plan descentPlan) ([]float32, float64, error) {
	var free []int
	for i, unit := range plan.units {
		if unit != 0 {
			free = append(free, i)
		}
	}
	weights := slices.Clone(plan.start)
	place := func(x []float64) {
		for at, i := range free {
			weights[i] = plan.start[i] + float32(x[at])*plan.units[i]
		}
	}
	gradient := make([]float64, len(weights))
	const longRecord = 5000
	// Chance alone gives each weight half a nat, so a gain far below that is not worth the wait.
	const manyWeights = 100
	tolerance := plan.tolerance * (1 + o.rows/longRecord + float64(len(free))/manyWeights)
	problem := descent.Problem{Iterations: plan.iterations, Tolerance: tolerance / o.rows}
	if plan.needed != nil {
		problem.Needed = new(*plan.needed / o.rows)
	}
	problem.Evaluate = func(x, slopes []float64) (float64, error) {
		place(x)
		total, err := o.total(ctx, weights, gradient)
		for at, i := range free {
			total += plan.stiffness[i] * x[at] * x[at] / 2
			slopes[at] = (gradient[i]*float64(plan.units[i]) + plan.stiffness[i]*x[at]) / o.rows
		}
		return total / o.rows, err
	}
	best, mean, err := problem.Minimise(make([]float64, len(free)))
	place(best)
	return weights, mean * o.rows, err
}

// block is one parameter's part of some weights, or nothing if the model lacks it.
type block struct {
	graph.Parameter
	values []float32
}

func (m *Model) block(weights []float32, name string) block {
	p, _ := m.Layout.Find(name)
	return block{p, p.In(weights)}
}

func (b block) at(i, j int) *float32 { return &b.values[i*b.Columns+j] }

func (b block) fill(value func(i, j int) float64) {
	for at := range b.values {
		b.values[at] = float32(value(at/b.Columns, at%b.Columns))
	}
}
