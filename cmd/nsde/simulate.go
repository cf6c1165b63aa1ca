package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/nsde/nsde/predict"
)

type simulateCommand struct {
	modelFlags
	From       []float64         `required:"" placeholder:"X" help:"Starting state, in the data's units."`
	Horizon    float64           `required:"" placeholder:"T" help:"How long to simulate."`
	Every      float64           `placeholder:"DT" help:"${simulate_every}"`
	Paths      int               `default:"1" help:"Number of paths."`
	Covariates map[string]string `mapsep:"," placeholder:"COL=VALUE" help:"${simulate_covariates}"`
	Seed       *int              `placeholder:"N" help:"Seed of the noise. Default: 0."`
}

func (simulateCommand) Help() string {
	return "Example:\n\n  nsde simulate runs/climate --from -43 --horizon 5000 --every 10 --paths 100 > futures.csv"
}

func (c simulateCommand) Run(ctx context.Context, out *console) error {
	m, err := c.load(out)
	if err != nil {
		return err
	}
	simulation := predict.Simulation{
		From:       c.From,
		Covariates: c.Covariates,
		Horizon:    c.Horizon,
		Every:      cmp.Or(c.Every, c.Horizon/100),
		Paths:      c.Paths,
		Seed:       *cmp.Or(c.Seed, new(0)),
	}
	rows := out.records(append([]string{"path", "time"}, m.Targets.Names()...)...)
	d := len(m.Targets)
	err = m.Simulate(ctx, simulation, func(f predict.Future) (err error) {
		for i := 0; i < len(f.Times) && err == nil; i++ {
			rows.numbers(float64(f.Path), f.Times[i])
			rows.numbers(f.States[i*d:][:d]...)
			err = rows.endRow()
		}
		return err
	})
	if err != nil {
		return err
	}
	out.notify(strings.Join(m.Own.Remarks(), " "))
	return rows.finish()
}
