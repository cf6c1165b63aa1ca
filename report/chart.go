package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var (
	blue   = color.NRGBA{0x1f, 0x66, 0xb0, 0xff}
	orange = color.NRGBA{0xd9, 0x73, 0x0d, 0xff}
	green  = color.NRGBA{0x1b, 0x8a, 0x5a, 0xff}
	grey   = color.NRGBA{0x71, 0x7a, 0x88, 0xff}
)

func faded(c color.NRGBA, alpha uint8) color.NRGBA {
	c.A = alpha
	return c
}

// chart is one figure. Its legend is HTML below the plot, where it hides no data.
type chart struct {
	Title, Caption string
	Keys           []key
	plot           *plot.Plot
	logY           bool
}

type key struct{ Name, Colour string }

func (p *page) chart(title, x, y, caption string) *chart {
	c := &chart{Title: title, Caption: caption, plot: plot.New()}
	for axis, label := range map[*plot.Axis]string{&c.plot.X: x, &c.plot.Y: y} {
		if runes := []rune(label); len(runes) > 48 {
			label = string(runes[:47]) + "…"
		}
		axis.Label.Text = strings.Join(strings.Fields(label), " ")
		axis.Tick.Marker = plot.TickerFunc(roundTicks)
		axis.Label.TextStyle.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12}
		axis.Tick.Label.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}
		axis.Label.Padding = 4
	}
	grid := plotter.NewGrid()
	grid.Horizontal.Color = color.Gray{0xe8}
	grid.Vertical.Color = color.Gray{0xe8}
	c.plot.Add(grid)
	p.Figures = append(p.Figures, c)
	return c
}

// roundTicks steps by 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/3)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 6.5 {
			step *= factor
		}
	}
	for i := range 8 {
		if v := (math.Ceil(low/step)+float64(i))*step + 0; v <= high {
			ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'g', 7, 64)})
		}
	}
	return ticks
}

// logarithmic labels an axis at powers of base.
func logarithmic(axis *plot.Axis, base float64) {
	axis.Scale = plot.LogScale{}
	axis.Tick.Marker = plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		first := math.Ceil(math.Log(low)/math.Log(base) - 1e-9)
		last := math.Log(high)/math.Log(base) + 1e-9
		for power := first; power <= last; power += math.Ceil((last - first + 0.1) / 9) {
			ticks = append(ticks, plot.Tick{
				Value: math.Pow(base, power),
				Label: strconv.FormatFloat(math.Pow(base, power), 'g', 5, 64),
			})
		}
		return ticks
	})
}

func (c *chart) logScale() *chart {
	c.logY = true
	logarithmic(&c.plot.Y, 10)
	return c
}

// add names a series in the legend, and returns those of its points that can be drawn.
func (c *chart) add(name string, colour color.NRGBA, xs, ys []float64) (points plotter.XYs) {
	for i, y := range ys {
		if math.Abs(xs[i]) < 1e30 && math.Abs(y) < 1e30 && (!c.logY || y > 0) {
			points = append(points, plotter.XY{X: xs[i], Y: y})
		}
	}
	if name != "" && len(points) > 0 && !slices.ContainsFunc(c.Keys, func(k key) bool { return k.Name == name }) {
		c.Keys = append(c.Keys, key{name, fmt.Sprintf("#%02x%02x%02x%02x", colour.R, colour.G, colour.B, colour.A)})
	}
	return points
}

func (c *chart) line(name string, colour color.NRGBA, xs, ys []float64) {
	if points := c.add(name, colour, xs, ys); len(points) > 1 {
		c.plot.Add(&plotter.Line{
			XYs:       points,
			LineStyle: draw.LineStyle{Color: colour, Width: 0.6 + vg.Length(colour.A)/255},
		})
	}
}

func (c *chart) points(name string, colour color.NRGBA, radius vg.Length, xs, ys []float64) {
	if points := c.add(name, colour, xs, ys); len(points) > 0 {
		c.plot.Add(&plotter.Scatter{
			XYs:        points,
			GlyphStyle: draw.GlyphStyle{Color: colour, Radius: radius, Shape: draw.CircleGlyph{}},
		})
	}
}

func (c *chart) band(name string, colour color.NRGBA, xs, low, high []float64) {
	back := c.add("", colour, xs, high)
	slices.Reverse(back)
	if outline := append(c.add(name, colour, xs, low), back...); len(outline) > 2 {
		c.plot.Add(&plotter.Polygon{
			XYs:       []plotter.XYs{outline},
			Color:     colour,
			LineStyle: draw.LineStyle{Color: color.Transparent},
		})
	}
}

// SVG draws the chart. gonum escapes the text in it.
func (c *chart) SVG() (template.HTML, error) {
	if y := &c.plot.Y; c.logY && y.Min <= y.Max {
		y.Min = math.Pow(10, math.Floor(math.Log10(y.Min)))
		y.Max = math.Pow(10, math.Floor(math.Log10(y.Max))+1)
	} else if c.logY {
		return "", nil
	}
	canvas := vgsvg.New(360, 235)
	c.plot.Draw(draw.Crop(draw.New(canvas), 0, -8, 0, -6))
	var out bytes.Buffer
	_, err := canvas.WriteTo(&out)
	return template.HTML(out.Bytes()[max(0, bytes.Index(out.Bytes(), []byte("<svg"))):]), err
}

// named puts labels at 0, 1, 2, … on the x axis.
func (c *chart) named(labels []string) {
	var ticks plot.ConstantTicks
	for i, label := range labels {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: label})
	}
	c.plot.X.Tick.Marker = ticks
	c.plot.X.Min = -0.5
	c.plot.X.Max = float64(len(labels)) - 0.5
}
