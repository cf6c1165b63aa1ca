package data

import (
	"math"
	"strings"

	"github.com/nsde/nsde/setting"
)

// Named makes one row of codes from a value, as text, for each feature by name.
func (e Encoder) Named(values map[string]string) (Codes, error) {
	t := &Table{Source: "the covariates", Rows: 1}
	for name, text := range values {
		c := &cells{name: name, verbatim: true}
		c.addText(text)
		t.Columns = append(t.Columns, c.column(t, Options{}, Point))
	}
	for _, f := range e {
		if _, err := t.Column(f.Name); err != nil {
			return nil, setting.Errorf("the model needs the covariate %q; say {covariates %s=VALUE}",
				f.Name, strings.Join(e.Names(), "=VALUE,"))
		}
	}
	if len(values) > len(e) {
		return nil, setting.Errorf("{covariates} names more than the model's, which are %q", e.Names())
	}
	codes, err := e.Codes(t)
	for j, column := range codes {
		if math.IsNaN(column[0]) && e[j].Kind == Category {
			return nil, setting.Errorf("{covariates}: %s is one of %q", e[j].Name, e[j].Levels)
		}
	}
	return codes, err
}
