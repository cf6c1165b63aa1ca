package data

import "math"

// Description says how a table was read.
type Description struct {
	Rows    int             `json:"rows"`
	Columns []ColumnSummary `json:"columns"`
	Notes   []string        `json:"notes"`
}

// ColumnSummary describes one column. Only a number column has a mean.
type ColumnSummary struct {
	Name    string   `json:"name"`
	Kind    Kind     `json:"kind"`
	Missing int      `json:"missing"`
	Mean    *float64 `json:"mean"`
	Levels  int      `json:"levels,omitempty"`
	Min     string   `json:"min,omitempty"`
	Max     string   `json:"max,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// Describe summarises every column.
func (t *Table) Describe() Description {
	d := Description{Rows: t.Rows, Notes: append([]string{}, t.Notes...)}
	for _, c := range t.Columns {
		s := ColumnSummary{Name: c.Name, Kind: c.Kind, Levels: len(c.Levels)}
		for _, code := range c.Codes {
			if code < 0 {
				s.Missing++
			}
		}
		if m := momentsOf(c.Numbers); c.Numbers != nil {
			s.Missing = t.Rows - m.count
			if m.count > 0 {
				s.Min = c.Label(m.lowest)
				s.Max = c.Label(m.highest)
			}
			if m.count > 0 && c.Kind == Number && !math.IsInf(m.mean, 0) {
				s.Mean = &m.mean
			}
		}
		if c.Problem != nil {
			s.Problem = t.Options.Spelling.Message(c.Problem)
		}
		d.Columns = append(d.Columns, s)
	}
	return d
}

// moments describe the values that are present. lowest and highest are rows.
type moments struct {
	count, lowest, highest int
	mean, deviation        float64
}

func momentsOf(values []float64) (m moments) {
	for row, v := range values {
		if math.IsNaN(v) {
			continue
		}
		if m.count == 0 || v < values[m.lowest] {
			m.lowest = row
		}
		if m.count == 0 || v > values[m.highest] {
			m.highest = row
		}
		m.count, m.mean = m.count+1, m.mean+v
	}
	if m.count == 0 || values[m.lowest] == values[m.highest] {
		m.mean /= float64(max(m.count, 1))
		return m
	}
	m.mean /= float64(m.count)
	for _, v := range values {
		if !math.IsNaN(v) {
			m.deviation += (v - m.mean) * (v - m.mean)
		}
	}
	m.deviation = math.Sqrt(m.deviation / float64(m.count))
	return m
}
