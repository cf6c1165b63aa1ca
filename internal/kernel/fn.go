package kernel

// Fn is a function that Map applies value by value. Below, x, y and z are its
// operands and a and b its constants.
type Fn uint8

// The functions of Map.
const (
	Affine      Fn = iota // a·x + b
	Clamp                 // x limited to [a, b]
	Step                  // 1 where x ≥ 0, else 0
	Tanh                  // tanh x
	Sigmoid               // 1/(1 + e^−x)
	SiLU                  // x·sigmoid(x)
	Exp                   // e^x
	Log                   // ln x
	Sqrt                  // √x
	Erf                   // erf x
	Sin                   // sin x
	Add                   // x + y
	Mul                   // x·y
	Div                   // x/y
	AddScaled             // a·x + y
	ClampGrad             // y where a ≤ x ≤ b, else 0
	TanhGrad              // (1 − x²)·y
	SigmoidGrad           // x(1 − x)·y
	SiLUGrad              // SiLU′(x)·y
	MulAdd                // x·y + z
	Select                // y where x > 0, else z
	fnCount
)

// Arity is the number of operands that fn takes.
func (fn Fn) Arity() int {
	switch {
	case fn < Add:
		return 1
	case fn < MulAdd:
		return 2
	}
	return 3
}

var names = [fnCount]string{
	"Affine", "Clamp", "Step", "Tanh", "Sigmoid", "SiLU", "Exp", "Log", "Sqrt", "Erf", "Sin", "Add", "Mul", "Div",
	"AddScaled", "ClampGrad", "TanhGrad", "SigmoidGrad", "SiLUGrad", "MulAdd", "Select",
}

func (fn Fn) String() string { return names[fn] }

// Of evaluates a function from Tanh to Sin.
func (fn Fn) Of(x float64) float64 { return transcendental[fn](x) }
