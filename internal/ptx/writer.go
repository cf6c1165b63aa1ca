// Package ptx prints a finished program as GPU kernels, in NVIDIA's PTX.
//
// A block of threads takes one tile of lanes through all the steps, forwards and
// backwards, with its values in shared memory. It logs the operands of the weight
// gradients, which two further kernels multiply and add up in a fixed order.
package ptx

import (
	"fmt"
	"math"
	"strings"
)

// Threads is the size of every block.
const Threads = 256

// Arg is one of the 64-bit arguments that all kernels share.
type Arg int

// The arguments. Those up to Splits are numbers, and the rest addresses.
const (
	FirstLane Arg = iota
	EndLane
	Paths
	Steps
	Key0
	Key1
	FirstID
	Seed // the bits of each lane's share of the loss
	Blocks
	Splits
	Weights // followed by the constants
	Packed
	Inputs
	SharedIDs // or 0
	Out       // outputs, or each lane's loss
	OutGrad
	InputGrad
	WeightGrad
	StepFrames
	OnceFrames
	Partials
	Args
)

// writer prints instructions. Every result gets a fresh virtual register.
type writer struct {
	tables, text strings.Builder
	count        int
}

func (w *writer) line(format string, args ...any) {
	fmt.Fprintf(&w.text, format+";\n", args...)
}

func (w *writer) name(prefix string) string {
	w.count++
	return fmt.Sprint(prefix, w.count)
}

func (w *writer) register(kind string) string {
	r := w.name("%v")
	w.line(".reg .%s %s", kind, r)
	return r
}

func list[T any](operands []T) string {
	words := make([]string, len(operands))
	for i, operand := range operands {
		if v, isFloat := any(operand).(float64); isFloat {
			words[i] = fmt.Sprintf("0f%08X", math.Float32bits(float32(v)))
		} else {
			words[i] = fmt.Sprint(operand)
		}
	}
	return strings.Join(words, ", ")
}

func (w *writer) set(op, out string, operands ...any) string {
	w.line("%s %s, %s", op, out, list(operands))
	return out
}

// f, i, wide and test compute a float, a 32-bit integer, a 64-bit one and a predicate.
func (w *writer) f(op string, operands ...any) string {
	return w.set(op+".f32", w.register("f32"), operands...)
}
func (w *writer) i(op string, operands ...any) string {
	return w.set(op, w.register("b32"), operands...)
}
func (w *writer) wide(op string, operands ...any) string {
	return w.set(op, w.register("b64"), operands...)
}
func (w *writer) test(op string, x, y any) string { return w.set("setp."+op, w.register("pred"), x, y) }

func (w *writer) mad(x, y, z any) string        { return w.i("mad.lo.u32", x, y, z) }
func (w *writer) at(base, index any) string     { return w.wide("mad.wide.u32", index, 4, base) }
func (w *writer) number(a Arg) string           { return w.i("ld.param.u32", fmt.Sprintf("[args+%d]", 8*a)) }
func (w *writer) address(a Arg) string          { return w.wide("ld.param.u64", fmt.Sprintf("[args+%d]", 8*a)) }
func (w *writer) divide(x, y any) (q, r string) { return w.i("div.u32", x, y), w.i("rem.u32", x, y) }

func vectorOf(values []string) (suffix, operand string) {
	if len(values) == 1 {
		return "", values[0]
	}
	return fmt.Sprint(".v", len(values)), "{" + list(values) + "}"
}

// load reads count consecutive floats, from an offset in floats.
func (w *writer) load(space, address string, offset, count int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = w.register("f32")
	}
	suffix, operand := vectorOf(values)
	w.line("ld.%s%s.f32 %s, [%s+%d]", space, suffix, operand, address, 4*offset)
	return values
}

func (w *writer) store(space, address string, offset int, values ...string) {
	suffix, operand := vectorOf(values)
	w.line("st.%s%s.f32 [%s+%d], %s", space, suffix, address, 4*offset, operand)
}

// table makes a constant array, and returns its address.
func (w *writer) table(entries []int) string {
	name := w.name("table")
	fmt.Fprintf(&w.tables, ".global .align 4 .s32 %s[%d] = {%s};\n", name, len(entries)+1, list(append(entries, 0)))
	return w.wide("mov.u64", name)
}

func (w *writer) lookUp(table, index string, offset int) string {
	return w.i("ld.global.nc.s32", fmt.Sprintf("[%s+%d]", w.at(table, index), 4*offset))
}

// when runs body if the predicate holds.
func (w *writer) when(predicate string, body func()) {
	end := w.name("L")
	w.line("@!%s bra %s", predicate, end)
	body()
	fmt.Fprintf(&w.text, "%s:\n", end)
}

// loop runs body for from, from + step, … below to.
func (w *writer) loop(from, to, step any, body func(i string)) {
	i, top := w.i("mov.u32", from), w.name("L")
	w.when(w.test("lt.u32", i, to), func() {
		fmt.Fprintf(&w.text, "%s:\n", top)
		body(i)
		w.set("add.u32", i, i, step)
		w.line("@%s bra %s", w.test("lt.u32", i, to), top)
	})
}

// spread shares count items among a block's threads.
func (w *writer) spread(count int, body func(i string)) {
	thread := w.i("mov.u32", "%tid.x")
	if count > 4*Threads {
		w.loop(thread, count, Threads, body)
		return
	}
	for first := 0; first < count; first += Threads {
		if i := w.i("add.u32", thread, first); first+Threads <= count {
			body(i)
		} else {
			w.when(w.test("lt.u32", i, count), func() { body(i) })
		}
	}
}

func (w *writer) barrier() { w.line("bar.sync 0") }

// globalThread numbers the threads of all blocks.
func (w *writer) globalThread() string {
	return w.mad(w.i("mov.u32", "%ctaid.x"), Threads, w.i("mov.u32", "%tid.x"))
}

func (w *writer) kernel(name string, body func()) {
	fmt.Fprintf(&w.text, ".visible .entry %s(.param .align 8 .b8 args[%d]) .maxntid %d, 1, 1 {\n", name, 8*Args, Threads)
	body()
	w.text.WriteString("ret;\n}\n")
}

func (w *writer) module() string {
	return ".version 7.0\n.target sm_80\n.address_size 64\n.extern .shared .align 16 .b8 tile[];\n" + w.tables.String() + w.text.String()
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
