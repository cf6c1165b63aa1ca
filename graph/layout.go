package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// MaxParameters limits the size of one network.
const MaxParameters = 50_000_000

// Init says how a parameter starts and how strongly it decays.
type Init struct {
	// Mean is repeated over the entries, row by row. Empty means zero.
	Mean []float64
	// Spread is the standard deviation of the normal noise added to Mean.
	Spread float64
	// Decay multiplies the optimiser's weight decay. Biases leave it at 0.
	Decay float64
}

// Parameter is one trainable matrix, stored by rows in a flat weight vector.
type Parameter struct {
	Name                  string
	Rows, Columns, Offset int
	Init                  Init
}

// Size is the number of entries.
func (p Parameter) Size() int { return p.Rows * p.Columns }

// In is this parameter's part of a weight vector.
func (p Parameter) In(weights []float32) []float32 { return weights[p.Offset:][:p.Size()] }

// Layout places the parameters of a model in one vector. Graphs that share a
// layout share their weights.
type Layout struct {
	Parameters []Parameter
	Size       int
}

// Find looks a parameter up by name.
func (l *Layout) Find(name string) (Parameter, bool) {
	i := slices.IndexFunc(l.Parameters, func(p Parameter) bool { return p.Name == name })
	if i < 0 {
		return Parameter{}, false
	}
	return l.Parameters[i], true
}

func (l *Layout) declare(name string, rows, columns int, init Init) {
	if p, ok := l.Find(name); ok {
		if p.Rows != rows || p.Columns != columns {
			panic(fmt.Errorf("parameter %s is used as %d×%d and as %d×%d", name, p.Rows, p.Columns, rows, columns))
		}
		return
	}
	if l.Size+rows*columns > MaxParameters {
		panic(fmt.Errorf("the model has more than the limit of %d parameters", MaxParameters))
	}
	l.Parameters = append(l.Parameters, Parameter{name, rows, columns, l.Size, init})
	l.Size += rows * columns
}

// Initial draws starting weights.
func (l *Layout) Initial(seed uint64) []float32 {
	rng := rand.New(rand.NewPCG(seed, 0))
	weights := make([]float32, l.Size)
	for _, p := range l.Parameters {
		for i := range p.Size() {
			value := p.Init.Spread * rng.NormFloat64()
			if len(p.Init.Mean) > 0 {
				value += p.Init.Mean[i%len(p.Init.Mean)]
			}
			weights[p.Offset+i] = float32(value)
		}
	}
	return weights
}
