package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/train"
)

type benchCommand struct {
	Workloads string  `required:"" placeholder:"FILE" help:"${bench_workloads}"`
	Mode      string  `enum:"train,predict" default:"train" help:"train or predict."`
	Seconds   float64 `default:"2" help:"Time to spend on each workload."`
	computeFlags
}

func (benchCommand) Help() string {
	return "Example:\n\n  nsde bench --workloads bench/shapes.json --mode predict"
}

func (c benchCommand) Run(ctx context.Context, out *console) error {
	var workloads []train.Workload
	if err := disk.ReadJSON(c.Workloads, &workloads); err != nil {
		return err
	}
	for _, w := range workloads {
		timing, err := train.Bench(ctx, w, c.Mode == "train",
			time.Duration(c.Seconds*float64(time.Second)), c.options(out))
		if err != nil {
			return fmt.Errorf("%s: %w", c.Workloads, err)
		}
		if err := cmp.Or(json.NewEncoder(out.lines).Encode(timing), out.lines.Flush()); err != nil {
			return err
		}
	}
	return nil
}
