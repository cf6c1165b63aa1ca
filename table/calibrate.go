package table

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/law"
)

// calibration turns a summary into a law. It is fitted on held-out rows.
type calibration struct {
	// Centres scales the paths' means about their middle.
	Centres float64 `json:"spread"`
	// A bump's squared width is Noise²·(Paths + LastStep) + Members²·Members + Floor².
	Noise   float64 `json:"noise"`
	Members float64 `json:"members"`
	Floor   float64 `json:"floor"`
	Tail    int     `json:"tail"`
}

// uncalibrated keeps about the variance that the model itself gives.
var uncalibrated = calibration{Centres: 0.8, Noise: 0.6, Members: 1, Floor: 1e-4}

// law is in the target's units. It stores its centres in the given slice.
func (c calibration) law(s law.Summary, target data.Feature, centres []float64) law.Law {
	width := math.Sqrt(c.Noise*c.Noise*(s.Paths+s.LastStep) + c.Members*c.Members*s.Members + c.Floor*c.Floor)
	return s.Law(c.Centres*math.Sqrt(s.Paths), width, c.Tail, target, centres)
}

// calibrate fits the laws to the held-out rows, each predicted by the
// members that did not train on it.
func (m *Model) calibrate(ctx context.Context, s family.Settings) (err error) {
	rows := m.Sample.HeldOut
	raw := make([]Raw, rows.Len())
	if err := m.Summarise(ctx, rows, 0, func(row int, own Raw) { raw[row] = own }); err != nil {
		return err
	}
	if m.Architecture.Classes {
		m.Temperature = fitTemperature(raw, rows.Targets[0])
		return nil
	}
	for k, target := range m.Targets {
		c := calibrator{ownSpread: s.Loss != Mean, log: target.Log}
		for row := range raw {
			c.summaries = append(c.summaries, raw[row].Summaries[k])
			c.observed = append(c.observed, target.Standardise(rows.Targets[k][row]))
		}
		c.anticipate(len(m.Holding(rows, 0)), len(m.Members))
		if m.Calibration[k], err = c.fit(ctx, m.Options); err != nil {
			return err
		}
	}
	return nil
}

func minimise(cost func([]float64) float64, start ...float64) ([]float64, float64) {
	settings := &optimize.Settings{
		FuncEvaluations: 400,
		Converger:       &optimize.FunctionConverge{Absolute: 0.02, Iterations: 25},
	}
	result, _ := optimize.Minimize(optimize.Problem{Func: cost}, start, settings,
		&optimize.NelderMead{SimplexSize: 0.5})
	if result == nil { // the cost is not finite at the start
		return start, math.Inf(1)
	}
	return result.X, result.F
}

func fitTemperature(raw []Raw, classes []float64) float64 {
	best, _ := minimise(func(x []float64) float64 {
		// The prior keeps a few rows, all of them right, from making the model certain.
		cost := 4 * x[0] * x[0]
		for row := range raw {
			cost -= math.Log(max(1e-12, temper(raw[row].Probabilities, math.Exp(x[0]))[int(classes[row])]))
		}
		return cost
	}, 0)
	return math.Exp(best[0])
}

// calibrator fits one target's calibration, in standardised units.
type calibrator struct {
	summaries []law.Summary
	observed  []float64
	// ownSpread is false if the loss left the model's own spread untrained.
	ownSpread, log bool
}

// anticipate shrinks the errors to what the whole ensemble can be expected to make. The
// mean of k members errs by a variance of Members/k more than that of very many.
func (c *calibrator) anticipate(holding, members int) {
	var between, misses float64
	for row, s := range c.summaries {
		// Roots, so that a few wild rows do not decide it.
		between += math.Sqrt(s.Members)
		misses += math.Abs(c.observed[row] - s.Mean)
	}
	gain := (1/float64(holding) - 1/float64(members)) * math.Pow(between/max(misses, 1e-12), 2)
	shrink := math.Sqrt(1 - min(gain, 0.5))
	for row, s := range c.summaries {
		c.observed[row] = s.Mean + shrink*(c.observed[row]-s.Mean)
	}
}

// fit maximises the likelihood, with weak priors, for each weight of tail, and keeps the best.
func (c *calibrator) fit(ctx context.Context, o family.Options) (calibration, error) {
	tails := []int{4, 8, law.MaxTail}
	if c.log { // the exponential of a Student-t has no mean
		tails = []int{0}
	}
	typical := 1e-6
	for row, s := range c.summaries {
		typical += math.Abs(c.observed[row]-s.Mean) / float64(len(c.observed))
	}
	fits := make([]calibration, len(tails))
	costs := make([]float64, len(tails))
	err := o.InBlocks(ctx, "calibrating", len(tails), 1, func(i, _ int) error {
		from := func(x []float64) calibration {
			k := calibration{
				Centres: 0.6 * math.Exp(x[0]), Noise: 0.6 * math.Exp(x[1]), Members: 0.7 * math.Exp(x[2]),
				Floor: 0.1 * typical * math.Exp(x[3]), Tail: tails[i],
			}
			if !c.ownSpread {
				k.Centres = 0
				k.Noise = 0
				k.Floor = 10 * k.Floor
			}
			if c.log {
				k.Centres = 0
			}
			return k
		}
		var best []float64
		best, costs[i] = minimise(func(x []float64) float64 {
			return floats.Dot(x, x)/2 + c.negativeLogLikelihood(from(x))
		}, 0, 0, 0, 0)
		fits[i] = from(best)
		return nil
	})
	if err != nil {
		return calibration{}, err
	}
	return c.cover(fits[slices.Index(costs, slices.Min(costs))]), nil
}

// cover scales the law so that its 90% intervals hold 90% of the rows, which the
// likeliest law need not. Few rows say little about that, so they move it less.
func (c *calibrator) cover(k calibration) calibration {
	needed := make([]float64, len(c.observed))
	for row, s := range c.summaries {
		own := k.law(s, data.Feature{Scale: 1}, nil)
		low := own.Quantile(0.05)
		high := own.Quantile(0.95)
		needed[row] = math.Abs(2*c.observed[row]-low-high) / (high - low)
	}
	slices.Sort(needed)
	n := float64(len(needed))
	scale := math.Pow(min(max(stat.Quantile(0.9, stat.LinInterp, needed, nil), 0.5), 2), n/(n+100))
	k.Centres = scale * k.Centres
	k.Noise = scale * k.Noise
	k.Members = scale * k.Members
	k.Floor = scale * k.Floor
	return k
}

func (c *calibrator) negativeLogLikelihood(k calibration) (total float64) {
	centres := make([]float64, len(c.summaries[0].Shape))
	for row, s := range c.summaries {
		total -= max(-1e6, k.law(s, data.Feature{Scale: 1}, centres).LogDensity(c.observed[row]))
	}
	return total
}
