//go:build !purego

package kernel

import (
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// zen5 is the first CPU family known to add and multiply 512 bits in separate units at full rate.
const zen5 = 0x1A

var pairedAVX512 = []pairedFunc[float32]{paired16AVX512, paired32AVX512}

func nativeSets() (sets []*Set[float32]) {
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL {
		sets = append(sets, &Set[float32]{
			Name: "avx512",
			maps: [fnCount]mapFunc[float32]{
				Affine: mapAffineAVX512, Clamp: mapClampAVX512, Step: mapStepAVX512, Tanh: mapTanhAVX512,
				Sigmoid: mapSigmoidAVX512, SiLU: mapSiLUAVX512, Exp: mapExpAVX512, Log: mapLogAVX512,
				Sqrt: mapSqrtAVX512, Erf: mapErfAVX512, Sin: mapSinAVX512, Add: mapAddAVX512,
				Mul: mapMulAVX512, Div: mapDivAVX512, AddScaled: mapAddScaledAVX512, ClampGrad: mapClampGradAVX512,
				TanhGrad: mapTanhGradAVX512, SigmoidGrad: mapSigmoidGradAVX512, SiLUGrad: mapSiLUGradAVX512,
				MulAdd: mapMulAddAVX512, Select: mapSelectAVX512,
			},
			dense: []denseFunc[float32]{dense16AVX512, dense32AVX512, dense48AVX512, dense64AVX512},
			outer: outerAVX512, rowSums: rowSumsAVX512, route: routeAVX512, spread: spreadAVX512,
			pair: pairAVX512, normals: normalsAVX512,
		})
		if cpuid.CPU.VendorID == cpuid.AMD && cpuid.CPU.Family >= zen5 {
			sets[0].paired = pairedAVX512
		}
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, &Set[float32]{
			Name: "avx2",
			maps: [fnCount]mapFunc[float32]{
				Affine: mapAffineAVX2, Clamp: mapClampAVX2, Step: mapStepAVX2, Tanh: mapTanhAVX2,
				Sigmoid: mapSigmoidAVX2, SiLU: mapSiLUAVX2, Exp: mapExpAVX2, Log: mapLogAVX2,
				Sqrt: mapSqrtAVX2, Erf: mapErfAVX2, Sin: mapSinAVX2, Add: mapAddAVX2,
				Mul: mapMulAVX2, Div: mapDivAVX2, AddScaled: mapAddScaledAVX2, ClampGrad: mapClampGradAVX2,
				TanhGrad: mapTanhGradAVX2, SigmoidGrad: mapSigmoidGradAVX2, SiLUGrad: mapSiLUGradAVX2,
				MulAdd: mapMulAddAVX2, Select: mapSelectAVX2,
			},
			dense: []denseFunc[float32]{dense16AVX2},
			outer: outerAVX2, rowSums: rowSumsAVX2, route: routeAVX2, spread: spreadAVX2,
			pair: pairAVX2, normals: normalsAVX2,
		})
	}
	return sets
}
