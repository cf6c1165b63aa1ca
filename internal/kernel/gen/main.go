// Command gen writes the assembly of package kernel. It is a module of its own,
// so that users of nsde do not depend on avo.
package main

import (
	"flag"
	"log"
	"os"

	"github.com/mmcloughlin/avo/build"
)

func main() {
	neonFile := flag.String("neon", "", "file for the arm64 assembly")
	flag.Parse()

	build.ConstraintExpr("!purego")
	for _, set := range []isa{avx512, avx2} {
		set.maps()
		set.normals()
		set.dense()
		set.outer()
		set.rowSums()
		set.route()
		set.pair()
		set.spread()
	}
	avx512.paired()
	build.Generate()

	if err := os.WriteFile(*neonFile, neon(), 0o644); err != nil {
		log.Fatal(err)
	}
}
