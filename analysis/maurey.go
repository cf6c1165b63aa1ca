package analysis

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

const (
	// maxChosen is the most paths that can be chosen.
	maxChosen = 1024
	// poolPaths are those to choose from and to draw random sets from. F itself is
	// estimated from referencePaths others.
	poolPaths      = 4096
	referencePaths = 8192
	randomSets     = 400
	longestCurve   = 256
)

// Maurey compares F with the mean over n noise paths that all rows share, which is a
// deterministic network. Errors are squared, in the target's units, and averaged over
// held-out rows and targets. For classes, F is the probabilities.
type Maurey struct {
	// Variance is V, that of one path, and VarianceBound its certified bound.
	Variance      float64      `json:"variance"`
	VarianceBound Figure       `json:"variance_bound"`
	Curve         []CurvePoint `json:"curve"`
	// Floor is the error of the estimate of F, which every measured error includes.
	Floor float64 `json:"floor"`
	// Rows are those that the errors are measured on. As many others chose the paths.
	Rows int `json:"rows"`
	// Tolerance answers [Request.Tolerance].
	Tolerance *Tolerance `json:"tolerance,omitempty"`
}

// CurvePoint is the error with N paths.
type CurvePoint struct {
	N int `json:"n"`
	// Predicted is V/N. Measured is the mean over random sets, and Selected that of the chosen set.
	Predicted  float64 `json:"predicted"`
	Measured   float64 `json:"measured"`
	MeasuredSE float64 `json:"measured_se"`
	Selected   float64 `json:"selected"`
}

// Tolerance says how many paths give a root mean square error of at most Error.
type Tolerance struct {
	Error  float64 `json:"error"`
	Random Figure  `json:"random"`
	// Chosen is unknown if no point of the curve is good enough.
	Chosen Figure `json:"chosen"`
}

// halves splits the held-out rows into those that choose paths and those that test them.
func (m tables) halves() (choosing, testing *family.Rows) {
	// Fewer rows for a larger model keep the time about the same.
	rows := m.Sample.HeldOut.Thin(min(256, max(48, 5e7/(m.Parameters()*m.Spec.Steps*len(m.Members)))))
	half := func(parity int) *family.Rows {
		return rows.Where(func(row int) bool { return row%2 == parity })
	}
	return half(0), half(1)
}

// pathValues has a row for each noise id, with a column for each table row and output.
func (m tables) pathValues(ctx context.Context, rows *family.Rows, ids []uint32) (*mat.Dense, error) {
	k := m.Architecture.Outputs
	values := mat.NewDense(len(ids), rows.Len()*k, nil)
	return values, m.EachPath(ctx, rows, ids, 0, func(row, path int, outputs []float64) {
		copy(values.RawRowView(path)[row*k:], outputs)
	})
}

func columnMeans(values *mat.Dense) []float64 {
	rows, columns := values.Dims()
	means := make([]float64, columns)
	for i := range rows {
		floats.AddScaled(means, 1/float64(rows), values.RawRowView(i))
	}
	return means
}

func subtract(values *mat.Dense, means []float64) {
	for i := range values.RawMatrix().Rows {
		floats.Sub(values.RawRowView(i), means)
	}
}

// chooser picks paths whose errors cancel.
type chooser struct {
	deviations *mat.Dense
	norms      []float64
}

func (m tables) newChooser(ctx context.Context, rows *family.Rows) (*chooser, error) {
	values, err := m.pathValues(ctx, rows, engine.IDs(0, poolPaths))
	subtract(values, columnMeans(values))
	c := &chooser{deviations: values}
	for i := range poolPaths {
		c.norms = append(c.norms, floats.Dot(values.RawRowView(i), values.RawRowView(i)))
	}
	return c, err
}

// choose adds, and then swaps in, the path that most reduces the error.
func (c *chooser) choose(count int) []uint32 {
	_, columns := c.deviations.Dims()
	sum := mat.NewVecDense(columns, nil)
	costs := mat.NewVecDense(poolPaths, nil)
	chosen := make([]uint32, count)
	for turn := range count * (1 + min(4, 64/count)) {
		slot := &chosen[turn%count]
		if turn >= count {
			sum.SubVec(sum, c.deviations.RowView(int(*slot)))
		}
		costs.MulVec(c.deviations, sum)
		floats.AddScaled(costs.RawVector().Data, 0.5, c.norms)
		*slot = uint32(floats.MinIdx(costs.RawVector().Data))
		sum.AddVec(sum, c.deviations.RowView(int(*slot)))
	}
	return chosen
}

// ChoosePaths returns the noise ids of count paths whose mean is close to F, for
// [MeanOver]. They tend to be the quiet ones, so they say nothing of the spread.
func ChoosePaths(ctx context.Context, fitted *predict.Model, count int) ([]uint32, error) {
	if count < 1 || count > maxChosen {
		return nil, setting.Refusef("{paths} must be from 1 to %d", maxChosen)
	}
	m, err := tableOf(fitted, "choosing paths")
	if err != nil {
		return nil, err
	}
	if err := m.CheckChosenPaths(); err != nil {
		return nil, err
	}
	if err := fitted.ReadData(ctx, ""); err != nil {
		return nil, err
	}
	rows, _ := m.halves()
	c, err := m.newChooser(ctx, rows)
	if err != nil {
		return nil, err
	}
	m.Options.Begin("choosing paths")
	return c.choose(count), nil
}

// MeanOver estimates each row's targets from the given noise paths alone, which makes the SDE a deterministic network.
func MeanOver(
	ctx context.Context, fitted *predict.Model, t *data.Table, paths []uint32, r predict.Request,
) ([][]float64, error) {
	m, err := tableOf(fitted, "a mean over given paths")
	if err != nil {
		return nil, err
	}
	return m.MeanOver(ctx, t, paths, r)
}

func (m tables) maurey(ctx context.Context, tolerance float64) (*Maurey, error) {
	choosing, testing := m.halves()
	c, errChooser := m.newChooser(ctx, choosing)
	errorsOf, errPool := m.pathValues(ctx, testing, engine.IDs(0, poolPaths))
	reference, errReference := m.pathValues(ctx, testing, engine.IDs(poolPaths, referencePaths))
	if err := cmp.Or(errChooser, errPool, errReference); err != nil {
		return nil, err
	}
	m.Options.Begin("choosing paths")
	f := columnMeans(reference)
	subtract(errorsOf, f)
	subtract(reference, f)
	variance := math.Pow(mat.Norm(reference, 2), 2) / float64(len(f)*(referencePaths-1))
	result := &Maurey{
		Variance:      variance,
		VarianceBound: m.varianceBound(),
		Floor:         variance / referencePaths,
		Rows:          testing.Len(),
	}

	errorOf := func(ids []uint32) float64 {
		sum := make([]float64, len(f))
		for _, id := range ids {
			floats.Add(sum, errorsOf.RawRowView(int(id)))
		}
		return floats.Dot(sum, sum) / float64(len(f)*len(ids)*len(ids))
	}
	rng := rand.New(rand.NewPCG(4, 0))
	ids := engine.IDs(0, poolPaths)
	measured := make([]float64, randomSets)
	for n := 1; n <= longestCurve; n *= 2 {
		for set := range measured {
			for i := range n {
				j := i + rng.IntN(poolPaths-i)
				ids[i], ids[j] = ids[j], ids[i]
			}
			measured[set] = errorOf(ids[:n])
		}
		mean, deviation := stat.MeanStdDev(measured, nil)
		// The sets share one pool and one reference, whose own luck does not average out.
		shared := float64(n) * (1./poolPaths + 1./referencePaths)
		standardError := deviation * math.Sqrt(1./randomSets+shared*shared+1./poolPaths)
		point := CurvePoint{n, variance / float64(n), mean, standardError, errorOf(c.choose(n))}
		result.Curve = append(result.Curve, point)
	}
	if tolerance > 0 {
		result.Tolerance = &Tolerance{tolerance, Figure(max(1, math.Ceil(variance/tolerance/tolerance))), unknown}
		goodEnough := func(p CurvePoint) bool { return p.Selected <= tolerance*tolerance }
		if i := slices.IndexFunc(result.Curve, goodEnough); i >= 0 {
			result.Tolerance.Chosen = Figure(result.Curve[i].N)
		}
	}
	return result, nil
}

// varianceBound is |α|²·d·λ1·h·Σρ^{2k} with ρ² = 1 + 2hM + h²K², for the mean of
// members with independent noise.
func (m tables) varianceBound() Figure {
	h := 1 / float64(m.Spec.Steps)
	members := float64(len(m.Members))
	total := 0.0
	for member := range m.Members {
		c := certify(m.Core, member)
		alpha := m.Alpha(member)
		var gain, sum float64
		for k := range m.Architecture.Outputs {
			scale := 0.5 // the softmax is ½-Lipschitz
			if !m.Architecture.Classes {
				scale = m.Targets[k].Scale
			}
			gain += math.Pow(scale*mat.Norm(alpha.ColView(k), 2), 2) / float64(m.Architecture.Outputs)
		}
		for range m.Spec.Steps {
			sum = 1 + sum*float64(1+2*Figure(h)*c.Growth+Figure(h*h)*c.Lipschitz*c.Lipschitz)
		}
		total += gain * float64(m.Equation.Dim) * float64(c.Lambda1) * h * sum / members / members
	}
	return Figure(total)
}
