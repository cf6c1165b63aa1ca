package main

import (
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsde/nsde/setting"
)

// spelling writes the library's settings as flags.
var spelling setting.Spelling = func(name setting.Name, value string) string {
	return strings.TrimSpace("--" + string(name) + " " + value)
}

// flagText is what the help says of a flag that the library defines.
type flagText struct{ group, placeholder, help string }

const seriesParts = "Parts of a series' model, each chosen from the data by default"

var libraryFlags = map[string]flagText{
	"target": {"Columns", "COL", "Columns of a table to predict."},
	"state":  {"Columns", "COL", "Columns that are the state of a time series."},
	"time": {"Columns", "COL",
		"Column of times: numbers or dates. Or several: year,month,day,hour,minute, or date,clock."},
	"dt":         {"Columns", "STEP", "Time between evenly spaced rows, in place of --time."},
	"id":         {"Columns", "COL", "Column that tells several series apart."},
	"covariates": {"Columns", "COL", "Further inputs of a series' drift and noise."},
	"ignore":     {"Columns", "COL", "Columns not to use as inputs."},
	"category":   {"Columns", "COL", "Columns whose values are labels, even if they look like numbers."},
	"log":        {"Columns", "COL", "Positive columns to model on a log scale."},
	"angle": {"Columns", "COL", "States that wrap around, in radians or degrees; none for no state. " +
		"Default: detected."},
	"impulse": {"Columns", "COL", "Columns of amounts, such as doses, that act on the state at once, " +
		"just after their row."},
	"hidden":            {seriesParts, "N", "States that are not measured."},
	"components":        {seriesParts, "N", "States that many columns are read out from; 0 for no read-out."},
	"period":            {seriesParts, "P", "Periods of the seasons, in days if the times are dates; 0 for none."},
	"measurement-noise": {seriesParts, "on|off", "Whether the measurements have errors."},
	"volatility":        {seriesParts, "on|off", "Whether the noise has calm and wild stretches."},
	"heavy-tails":       {seriesParts, "on|off", "Whether the noise has bursts that last for one gap."},
	"reversion":         {seriesParts, "on|off", "Whether the states' own values act on their drift."},
	"trend":             {seriesParts, "on|off", "Whether the level that the states revert to moves steadily."},
	"levels":            {seriesParts, "on|off", "Whether each series has a level of its own."},
	"nonlinear": {seriesParts, "on|off", "on keeps the networks; " +
		"off keeps the drift linear and the noise free of the state."},
	"interpolate": {seriesParts, "on|off", "Whether covariates move from row to row, rather than hold their values."},
	"weekdays":    {seriesParts, "on|off", "Whether the clock stops at weekends."},
	"model":       {"Model", "KIND", "sde (default), ode, resnet, shallow or linear."},
	"noise": {"Model", "KIND",
		"additive, diagonal or full. Default: diagonal; full for a series of several states."},
	"solver":     {"Model", "NAME", "euler (default), or heun or rk4 for --model ode."},
	"activation": {"Model", "NAME", "silu (default), tanh or relu. A series takes tanh."},
	"width":      {"Model", "N", "Units in each hidden layer of the drift."},
	"depth":      {"Model", "N", "Hidden layers of the drift."},
	"steps":      {"Model", "L", "Solver steps, or a ResNet's blocks. For a series: the fewest to a gap."},
	"augment":    {"Model", "N", "Extra state coordinates of a table model; 0 is the paper's model."},
	"bins": {"Model", "N",
		"Pieces of each input's learned encoding, which starts the extra coordinates; 0 starts them at zero."},
	"max-growth": {"Model", "M",
		"Cap on the drift's certified growth, which makes the lower bound on the action useful."},
	"members": {"Model", "N", "Networks to train and average."},
	"loss":    {"Training", "NAME", "crps (default) fits the whole law; mean fits F(x) alone."},
	"epochs":  {"Training", "N", "Passes over the data, unless training stops early."},
	"batch":   {"Training", "N", "Rows in each update."},
	"paths":   {"Training", "N", "Noise paths per row in training a table model."},
	"rate":    {"Training", "R", "Peak learning rate."},
	"decay":   {"Training", "W", "Weight decay."},
	"seed":    {"Training", "N", "Seed of the weights, the held-out rows and the noise. Default: 0."},
	"encoding": {"Reading", "NAME",
		"Text encoding, such as windows-1252. Default: UTF-8, or what a byte-order mark says."},
	"delimiter": {"Reading", "KIND", "comma, semicolon, tab, bar or space. Default: detected."},
	"decimal":   {"Reading", "MARK", "point or comma, where numbers such as 1,234 leave it open."},
	"dates":     {"Reading", "ORDER", "day-first or month-first, where dates such as 01/02/2024 leave it open."},
	"sheet":     {"Reading", "NAME", "Sheet of a workbook. Default: the first visible one with a table."},
	"header":    {"Reading", "LINE", "Line of the column names, or 0 if there are none. Default: detected."},
	"missing": {"Reading", "TEXT",
		"Further spellings of a missing cell, such as MM or -999; COL=TEXT for one column."},
}

// longHelp has the texts that are too long for a struct tag.
var longHelp = kong.Vars{
	"training_data":      "The data that the model was fitted on, if they have moved; - is standard input.",
	"analyze_horizon":    "Time allowed. Default: 1 for a table; for a series, long enough to settle.",
	"analyze_covariates": "Values of a series' covariates. Default: their means.",
	"bench_workloads":    "JSON list of workloads: name, d, width, depth, steps, batch, paths and noise.",
	"compare_splits":     "File with a line per split: its test rows, counted from 0. Default: 5 random splits.",
	"compare_out":        "Keep the runs and a report here. The same command then goes on where it stopped.",
	"fit_out":            "Folder for the run. It must be new or empty, unless --resume is given.",
	"engine":             "fast, or gorgonia: unrolled on Gorgonia's own machine.",
	"forecast_horizon": "How far to look, in days if the times are dates. Default: " +
		"the file's future rows, or ten gaps.",
	"predict_horizon":     "How far a series model looks ahead. Default: the median gap in training.",
	"predict_paths":       "Take the mean from N chosen noise paths. The spread still comes from ordinary ones.",
	"simulate_every":      "Time between printed states. Default: a hundredth of the horizon.",
	"simulate_covariates": "Values of the covariates, if the model has any.",
	"sweep_out":           "Folder for the runs. The same command goes on where it stopped.",
	"sweep_slurm": "Submit the unfinished runs as Slurm job arrays. " +
		"Once they have ended, the same command prints the table.",
}

// describeLibraryFlags gives the flags that come from the library's structs their help.
func describeLibraryFlags(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		for _, flag := range command.Flags {
			if text, ok := libraryFlags[flag.Name]; ok && flag.Help == "" {
				flag.Help, flag.PlaceHolder = text.help, text.placeholder
				flag.Group = &kong.Group{Key: text.group, Title: text.group}
			}
		}
	}
	return nil
}
