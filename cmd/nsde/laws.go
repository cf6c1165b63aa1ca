package main

import (
	"slices"
	"strconv"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

// quantileFlag is that of a command that prints laws.
type quantileFlag struct {
	Quantiles []float64 `default:"0.05,0.95" help:"Levels of the quantiles to print."`
}

func (f quantileFlag) check() error {
	if slices.ContainsFunc(f.Quantiles, func(p float64) bool { return !(0 < p && p < 1) }) {
		return setting.Refusef("{quantiles} must lie between 0 and 1")
	}
	if len(slices.Compact(slices.Sorted(slices.Values(f.Quantiles)))) < len(f.Quantiles) {
		return setting.Refusef("{quantiles} names a level twice")
	}
	return nil
}

// columns names what summary gives for each target.
func (f quantileFlag) columns(targets data.Encoder) (names []string) {
	for _, name := range targets.Names() {
		names = append(names, name+"_mean", name+"_std")
		for _, p := range f.Quantiles {
			names = append(names, name+"_q"+strconv.FormatFloat(p, 'f', -1, 64))
		}
	}
	return names
}

// summary is the mean, the standard deviation and the quantiles.
func (f quantileFlag) summary(law predict.Law) []float64 {
	mean, deviation := law.Moments()
	numbers := []float64{mean, deviation}
	for _, p := range f.Quantiles {
		numbers = append(numbers, law.Quantile(p))
	}
	return numbers
}

type holdFlag struct {
	Hold bool `help:"Keep each covariate of a series at its last value."`
}
