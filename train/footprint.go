package train

import (
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/memory"
	"github.com/nsde/nsde/setting"
)

// copiesOfWeights counts a member's arrays: the model's, six of the optimiser, and five of a checkpoint that is read.
const copiesOfWeights = 12

// memoryLimit is a variable, so that tests can stand in for a small machine.
var memoryLimit = memory.Limit

// checkMemory refuses a fit that would run out of memory, before it takes any.
func (t *task) checkMemory(o Options) error {
	const bytesEach = 4
	s := t.settings
	compute := t.memberCompute(o)
	rows, steps := s.Batch, 0
	if t.Sequences != nil {
		var b family.Batch
		t.Sequences.Draw(&b, s.Batch, 0)
		rows, steps = len(b.Inputs)/t.Objective.Inputs, b.Turns
	} else {
		steps = t.Steps[len(t.Steps)-1]
	}
	batch := max(rows*t.Objective.Inputs, heldOutNumbers)
	perMember := copiesOfWeights*int64(t.trainee.Parameters()) + int64(batch)
	engines := int64(min(s.Members, o.Workers()))
	perEngine := t.objective.Footprint(compute, rows, s.Paths, steps)
	needed := int64(max(1, o.beside)) * (bytesEach*int64(s.Members)*perMember + engines*perEngine)
	if limit := memoryLimit(); needed > limit {
		const format = "a fit of %d member(s) with %d parameters needs about %.1f GB of memory, " +
			"and %.1f GB are available; choose fewer {members} or {threads}, " +
			"a smaller {width}, {paths} or {steps}, or {ignore} columns with many levels"
		return setting.Errorf(format, s.Members, t.trainee.Parameters(), float64(needed)/1e9, float64(limit)/1e9)
	}
	return nil
}

// memberCompute is the share of the threads that each member has.
func (t *task) memberCompute(o Options) engine.Options {
	return engine.Options{Backend: o.Engine, Threads: max(1, o.Workers()/t.settings.Members)}
}
