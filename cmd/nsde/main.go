// Command nsde trains, checks and explains neural stochastic differential equations.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsde/nsde/internal/memory"
	"github.com/nsde/nsde/setting"
)

type commands struct {
	Config  configFile       `placeholder:"FILE" help:"TOML file of flags, under the same names. Flags win."`
	JSON    bool             `help:"Print the result as JSON."`
	Version kong.VersionFlag `help:"Print the version."`

	Demo     demoCommand     `cmd:"" help:"Run the whole job on generated data with a known truth."`
	Describe describeCommand `cmd:"" help:"Show how a file is read."`
	Fit      fitCommand      `cmd:"" help:"Fit a table or a time series."`
	Resume   resumeCommand   `cmd:"" help:"Go on with a run, or train it further."`
	Predict  predictCommand  `cmd:"" help:"Predict each row of a file, with intervals."`
	Forecast forecastCommand `cmd:"" help:"Forecast each series of a file from its end, with intervals."`
	Smooth   smoothCommand   `cmd:"" help:"Estimate the true state at each row of a series, and fill gaps."`
	Eval     evalCommand     `cmd:"" help:"Score a model on labelled rows, or by a backtest on a series."`
	Compare  compareCommand  `cmd:"" help:"Compare the SDE with an ODE, a ResNet, a shallow net and a linear model."`
	Analyze  analyzeCommand  `cmd:"" help:"Bound the minimum action and the Maurey error of a model."`
	Field    fieldCommand    `cmd:"" help:"Print a series model's drift and noise at given states."`
	Simulate simulateCommand `cmd:"" help:"Sample futures of a series model."`
	Report   reportCommand   `cmd:"" help:"Write a self-contained HTML page about a run, a comparison or a sweep."`
	Export   exportCommand   `cmd:"" help:"Write a model as ONNX or safetensors."`
	Sweep    sweepCommand    `cmd:"" help:"Run a grid or random search, here or on Slurm."`
	Bench    benchCommand    `cmd:"" help:"Time training or prediction steps."`
}

func main() { os.Exit(run(os.Args[1:])) }

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "unknown"
}

func run(args []string) int {
	var cli commands
	parser := kong.Must(&cli, kong.Name("nsde"), kong.Vars{"version": version()}, kong.PostBuild(describeLibraryFlags),
		kong.Description("Train, check and explain neural stochastic differential equations. Start with: nsde demo"),
		longHelp,
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}))
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	parsed, err := parser.Parse(attachNegatives(args))
	if err == nil {
		err = refuseZeros(parsed)
	}
	if err != nil {
		return exitStatus(setting.Refusef("%v (see --help)", err))
	}
	if os.Getenv("GOMEMLIMIT") == "" { // so that garbage is collected before it counts against the limit
		debug.SetMemoryLimit(memory.Limit() / 10 * 8)
	}
	ctx := interruptible()
	out := newConsole(cli.JSON)
	parsed.BindTo(ctx, (*context.Context)(nil))
	err = supervise(ctx, parsed.Selected().Target.Addr().Interface(), out, func() error {
		return cmp.Or(parsed.Run(out), out.lines.Flush())
	})
	out.lines.abandon()
	out.stop()
	return exitStatus(err)
}

var negative = regexp.MustCompile(`^-\.?\d`)

// attachNegatives rewrites --from -1 as --from=-1, since kong takes -1 for a flag.
func attachNegatives(args []string) (attached []string) {
	for i, arg := range args {
		if i > 0 && negative.MatchString(arg) && strings.HasPrefix(args[i-1], "--") &&
			!strings.Contains(args[i-1], "=") {
			attached[len(attached)-1] += "=" + arg
		} else {
			attached = append(attached, arg)
		}
	}
	return attached
}

// refuseZeros refuses a 0 for a flag whose zero value stands for its default.
func refuseZeros(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if step.Flag == nil {
			continue
		}
		if value := step.Flag.Target; value.CanInt() && value.Int() <= 0 || value.CanFloat() && !(value.Float() > 0) {
			return fmt.Errorf("--%s must be above 0", step.Flag.Name)
		}
	}
	return nil
}

func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "nsde:", printable(strings.ReplaceAll(spelling.Message(err), "\n", "; ")))
	if stop, ok := errors.AsType[interruption](err); ok {
		return 128 + int(stop.signal)
	}
	if refusal, ok := errors.AsType[*setting.Error](err); ok && refusal.Invalid {
		return 2
	}
	return 1
}
