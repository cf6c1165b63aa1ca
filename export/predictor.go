package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/program"
	"github.com/nsde/nsde/predict"
)

// predictor is the ONNX model. All of its arithmetic is printed from the graphs of a [family.Predictor].
func predictor(m *predict.Model, paths []uint32) ([]byte, error) {
	p, err := m.Own.Predictor(paths)
	if err != nil {
		return nil, err
	}
	encode, errEncode := program.Lower(m.Layout, encoding(p.Columns))
	member, errMember := program.Lower(m.Layout, p.Member)
	if err := cmp.Or(errEncode, errMember); err != nil {
		return nil, fmt.Errorf("cannot export: %w", err)
	}

	b := new(builder)
	columns := b.op("Reshape", b.input("input", len(p.Columns)), b.indices(-1, 1, int64(len(p.Columns))))
	encoded, err := b.print(encode, columns, run{})
	if err != nil {
		return nil, err
	}
	outputs := make([]string, len(m.Members))
	for i, weights := range m.Members {
		if outputs[i], err = b.print(member, encoded, run{weights, p.Turns, m.MemberKey(i), p.Paths}); err != nil {
			return nil, err
		}
	}
	if err := b.combine(p, columns, outputs, member.Widths[member.Output]); err != nil {
		return nil, err
	}
	return b.model(metadata(m, p)), nil
}

// combine adds the predictor's outputs, from those of its members, which have some width each.
func (b *builder) combine(p *family.Predictor, columns string, members []string, width int) error {
	var frame graph.Frame
	columnSlot := frame.Add(len(p.Columns))
	var memberSlots []graph.Slot
	for range members {
		memberSlots = append(memberSlots, frame.Add(width))
	}
	var outputs []family.Output
	combined, err := program.LowerAcrossPaths(frame.Width, func(g *graph.Graph, input *graph.Node) *graph.Node {
		var own, values []*graph.Node
		for _, slot := range memberSlots {
			own = append(own, slot.Of(g, input))
		}
		outputs = p.Combine(g, columnSlot.Of(g, input), own)
		for _, output := range outputs {
			values = append(values, output.Value)
		}
		return g.Join(values...)
	})
	if err != nil {
		return err
	}
	onEachPath := b.op("Expand", columns, b.op("Shape", b.columns(members[0], 0, 1)))
	input := b.with(integer("axis", -1), "Concat", append([]string{onEachPath}, members...)...)
	all, err := b.print(combined, input, run{})
	if err != nil {
		return err
	}
	firstPath := b.with(integer("axis", 1), "Gather", all, b.indices(0))
	first := 0
	for _, output := range outputs {
		width := graph.Width(output.Value)
		b.output(output.Name, b.columns(firstPath, first, width), width)
		first += width
	}
	return nil
}

// column is an entry of the metadata's inputs or targets.
type column struct {
	Name   string    `json:"name"`
	Kind   data.Kind `json:"kind"`
	Levels []string  `json:"levels,omitempty"`
	Origin float64   `json:"origin,omitempty"`
}

func metadata(m *predict.Model, p *family.Predictor) map[string]string {
	var inputs, targets []column
	for _, f := range p.Columns {
		inputs = append(inputs, column{f.Name, f.Kind, f.Levels, originOf(f)})
		if originOf(f) != 0 {
			m.Options.Notifyf("the ONNX model takes %q less its origin, which the metadata give: %v",
				f.Name, originOf(f))
		}
	}
	for _, f := range m.Targets {
		targets = append(targets, column{f.Name, f.Kind, f.Levels, 0})
	}
	inputsText, _ := json.Marshal(inputs) // these always marshal
	targetsText, _ := json.Marshal(targets)
	all := map[string]string{
		"inputs": string(inputsText), "targets": string(targetsText), "calculus": "Itô",
		"codes": "a category is the index of its level; a time is days since 1970; NaN is missing or unseen; " +
			"subtract a column's origin, if it has one, in float64",
	}
	maps.Copy(all, p.Metadata)
	if m.Caveat() != "" {
		all[caveatKey] = m.Caveat()
	}
	return all
}
