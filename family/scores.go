package family

// Regression scores laws against observed numbers, in the data's units. With several
// targets, NLL is that of all together, and the others pool them.
type Regression struct {
	RMSE       float64 `json:"rmse"`
	NLL        float64 `json:"nll"`
	CRPS       float64 `json:"crps"`
	Coverage90 float64 `json:"coverage90"`
}

// Marginal scores one of several targets alone.
type Marginal struct {
	RMSE float64 `json:"rmse"`
	// NLL is nil for a state of a series: a forecast's paths say too little of its far tails.
	NLL        *float64 `json:"nll"`
	CRPS       float64  `json:"crps"`
	Coverage90 float64  `json:"coverage90"`
}

// Classification scores class probabilities.
type Classification struct {
	Accuracy float64 `json:"accuracy"`
	LogLoss  float64 `json:"log_loss"`
}

// Scores are the result of an evaluation.
type Scores struct {
	Rows int `json:"rows"`
	// Skipped counts rows without a target, or without a time.
	Skipped int `json:"skipped,omitempty"`
	// Unfinished is set if the model has a [Core.Caveat].
	Unfinished bool `json:"unfinished,omitempty"`
	*Regression
	*Classification
	// Targets scores each of several targets alone.
	Targets map[string]Marginal `json:"targets,omitempty"`

	// A series model is scored beside two simpler ones, and its residuals are checked.
	RandomWalk *Regression `json:"random_walk,omitempty"`
	Linear     *Regression `json:"linear,omitempty"`
	Review
}

// Review is what the residuals of a series say of its model.
type Review struct {
	// Checked counts the rows that were looked at.
	Checked   int         `json:"checked,omitempty"`
	Residuals []Residuals `json:"residuals,omitempty"`
	// Across has the faults that concern several states.
	Across []string `json:"faults_across,omitempty"`
	// Odd names outlying rows and stale stretches.
	Odd []string `json:"odd_rows,omitempty"`
}

// Residuals describe one state's observations, each mapped through its forecast's
// CDF to a normal score. If the model is right, those are independent standard normals.
type Residuals struct {
	State           string  `json:"state"`
	Mean            float64 `json:"mean"`
	Deviation       float64 `json:"std"`
	ExcessKurtosis  float64 `json:"excess_kurtosis"`
	Autocorrelation float64 `json:"autocorrelation"`
	// Faults say in words what is off, both by more than chance and by enough to matter.
	Faults []string `json:"faults"`
}

// LeastResiduals is the fewest that are checked, and EnoughResiduals the fewest in which a fault that
// matters would show.
const (
	LeastResiduals  = 5
	EnoughResiduals = 100
)

// Loss is the score to rank models by: NLL or log loss.
func (s *Scores) Loss() float64 {
	if s.Classification != nil {
		return s.LogLoss
	}
	return s.NLL
}

// ScoreNames lists the scores of [Scores.ByName], in the order in which to show them.
func ScoreNames() []string {
	return []string{"accuracy", "log_loss", "rmse", "nll", "crps", "coverage90"}
}

// ByName lists the main scores by their JSON names.
func (s *Scores) ByName() map[string]float64 {
	if s.Classification != nil {
		return map[string]float64{"rows": float64(s.Rows), "accuracy": s.Accuracy, "log_loss": s.LogLoss}
	}
	return map[string]float64{
		"rows":       float64(s.Rows),
		"rmse":       s.RMSE,
		"nll":        s.NLL,
		"crps":       s.CRPS,
		"coverage90": s.Coverage90,
	}
}
