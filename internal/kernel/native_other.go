//go:build purego || !(amd64 || arm64)

package kernel

func nativeSets() []*Set[float32] { return nil }
